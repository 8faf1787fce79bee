import { Fragment } from 'react'

/** The name of a label or a field. A long one wraps after an underscore, a dot or a slash, and not within a word. */
export function Name({ text, className }: { text: string; className?: string }) {
  return (
    <bdi className={className}>
      {text.split(/(?<=[_./])/).map((part, index) => (
        <Fragment key={index}>
          {index > 0 && <wbr />}
          {part}
        </Fragment>
      ))}
    </bdi>
  )
}
