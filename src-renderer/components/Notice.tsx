import { type Failure, toFailure } from '@contract/errors'
import { CircleAlert, CircleCheck, Info, TriangleAlert } from 'lucide-react'
import type { ReactNode } from 'react'
import { Button } from './Button'

const icons = { info: Info, success: CircleCheck, warning: TriangleAlert, error: CircleAlert }

/** Renders spans in backticks as code. Messages from the services mark commands and recipe keys that way. */
export function Prose({ text }: { text: string }) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))
}

interface NoticeProps {
  tone: keyof typeof icons
  title: string
  detail?: string
  /** Action buttons, shown beside the text. */
  children?: ReactNode
}

export function Notice({ tone, title, detail, children }: NoticeProps) {
  const Icon = icons[tone]
  return (
    <div className={`notice ${tone}`} role={tone === 'error' ? 'alert' : 'status'}>
      <Icon />
      <div className="grow">
        <p className={detail ? 'strong' : undefined}>
          <Prose text={title} />
        </p>
        {detail && (
          <p className="muted">
            <Prose text={detail} />
          </p>
        )}
      </div>
      {children && <div className="row">{children}</div>}
    </div>
  )
}

interface FailureNoticeProps {
  failure: Failure | Error
  onRetry?: () => unknown
  children?: ReactNode
}

/** Shows a failure's message and its hint about what to do next. */
export function FailureNotice({ failure, onRetry, children }: FailureNoticeProps) {
  const { message, hint } = failure instanceof Error ? toFailure(failure) : failure
  const actions = (onRetry || children) && (
    <>
      {onRetry && <Button onClick={() => void onRetry()}>Try again</Button>}
      {children}
    </>
  )
  return (
    <Notice tone="error" title={message} detail={hint}>
      {actions}
    </Notice>
  )
}
