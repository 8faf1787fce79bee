import { Check, Copy } from 'lucide-react'
import { useEffect, useRef, useState } from 'react'
import { Button } from './Button'

interface CommandProps {
  text: string
  /** What to show in place of a text that is secret. */
  shown?: string
  /** Completes the button's name, "Copy …", where a screen has several. */
  label?: string
}

/** A command or other text to paste elsewhere, with a Copy button. */
export function Command({ text, shown = text, label }: CommandProps) {
  const code = useRef<HTMLElement>(null)
  const [copied, setCopied] = useState(false)
  useEffect(() => {
    if (!copied) return
    const timer = setTimeout(() => setCopied(false), 2000)
    return () => clearTimeout(timer)
  }, [copied])

  // If the browser denies clipboard access, select the text so that the user can copy it.
  const select = () => getSelection()?.selectAllChildren(code.current!)
  const copy = () => void navigator.clipboard.writeText(text).then(() => setCopied(true), select)
  return (
    <div className="command">
      <code ref={code}>{shown}</code>
      <Button
        variant="quiet"
        icon={copied ? Check : Copy}
        aria-label={label && `${copied ? 'Copied' : 'Copy'} ${label}`}
        onClick={copy}
      >
        {copied ? 'Copied' : 'Copy'}
      </Button>
    </div>
  )
}
