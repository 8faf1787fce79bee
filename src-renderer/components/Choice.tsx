import { ChevronRight, type LucideIcon } from 'lucide-react'

interface ChoiceProps {
  icon: LucideIcon
  name: string
  text: string
  onClick: () => void
}

/** A clickable list row with an icon, a name, a description and a chevron. */
export function Choice({ icon: Icon, name, text, onClick }: ChoiceProps) {
  return (
    <button className="item" onClick={onClick}>
      <span className="emblem neutral">
        <Icon />
      </span>
      <span className="grow lines">
        <span className="strong">{name}</span>
        <span className="muted">{text}</span>
      </span>
      <ChevronRight className="muted" />
    </button>
  )
}
