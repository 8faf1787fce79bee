import { LoaderCircle, type LucideIcon } from 'lucide-react'
import type { ComponentProps } from 'react'
import { Tip } from './Tip'

interface ButtonProps extends ComponentProps<'button'> {
  variant?: 'primary' | 'plain' | 'quiet' | 'danger'
  icon?: LucideIcon
  busy?: boolean
}

export function Button({ variant = 'plain', icon: Icon, busy, disabled, children, ...rest }: ButtonProps) {
  return (
    <button type="button" className={`button ${variant}`} disabled={disabled || busy} {...rest}>
      {busy ? <Spinner /> : Icon && <Icon />}
      {children}
    </button>
  )
}

/** `label` is both the button's name for a screen reader and its tooltip. */
export function IconButton({ label, variant = 'quiet', ...rest }: ButtonProps & { label: string }) {
  return (
    <Tip text={label}>
      <Button className={`button square ${variant}`} aria-label={label} {...rest} />
    </Tip>
  )
}

export function Spinner() {
  return <LoaderCircle className="spinner" />
}
