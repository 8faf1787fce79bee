import { ChevronRight } from 'lucide-react'
import { type ReactNode, useState } from 'react'

interface FoldProps {
  title: string
  note?: string
  icon?: ReactNode
  /** Whether the section starts expanded. Later changes to this prop are ignored. */
  open?: boolean
  children: ReactNode
}

/** A collapsible section. */
export function Fold({ title, note, icon, open = false, children }: FoldProps) {
  const [startsOpen] = useState(open)
  return (
    <details className="fold" open={startsOpen}>
      <summary>
        {icon}
        <span className="strong">{title}</span>
        <span className="muted grow">{note}</span>
        <ChevronRight className="chevron" />
      </summary>
      <div className="stack snug">{children}</div>
    </details>
  )
}
