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

/** Plain words, with the jargon behind them in a tooltip that the keyboard reaches too. */
export function Term({ means, children }: { means: ReactNode; children: ReactNode }) {
  return (
    <Tip text={means}>
      <span className="term" tabIndex={0}>
        {children}
      </span>
    </Tip>
  )
}
