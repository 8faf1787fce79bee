import { Check, Copy } from 'lucide-react'
import { useEffect, useRef, useState } from 'react'
import { Button } from './Button'

/** A command to paste into a terminal, with a Copy button. */
export function Command({ text }: { text: string }) {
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
      <code ref={code}>{text}</code>
      <Button variant="quiet" icon={copied ? Check : Copy} onClick={copy}>
        {copied ? 'Copied' : 'Copy'}
      </Button>
    </div>
  )
}
