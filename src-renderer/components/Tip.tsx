import { Tooltip } from 'radix-ui'
import type { ReactElement, ReactNode } from 'react'

export function Tip({ text, children }: { text: ReactNode; children: ReactElement }) {
  return (
    <Tooltip.Root>
      <Tooltip.Trigger asChild>{children}</Tooltip.Trigger>
      <Tooltip.Content className="tooltip" sideOffset={6} collisionPadding={12}>
        {text}
      </Tooltip.Content>
    </Tooltip.Root>
  )
}

/** A term whose technical definition appears in a tooltip, on hover or on keyboard focus. */
export function Term({ means, children }: { means: ReactNode; children: ReactNode }) {
  return (
    <Tip text={means}>
      <span className="term" tabIndex={0}>
        {children}
      </span>
    </Tip>
  )
}
