import { useMutation } from '@tanstack/react-query'
import { X } from 'lucide-react'
import { type ReactNode, useId, useLayoutEffect, useRef } from 'react'
import { Button } from './Button'
import { FailureNotice } from './Notice'

interface DialogProps {
  title: string
  onClose: () => void
  /** The buttons along the bottom. */
  actions?: ReactNode
  narrow?: boolean
  children: ReactNode
}

/**
 * A modal dialog that is open for as long as it is rendered. The native `<dialog>` element traps focus, closes on
 * Escape and restores focus afterwards.
 */
export function Dialog({ title, onClose, actions, narrow, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null)
  const titleId = useId()
  useLayoutEffect(() => {
    const dialog = element.current!
    dialog.showModal()
    return () => dialog.close()
  }, [])

  return (
    <dialog ref={element} className={narrow ? 'dialog narrow' : 'dialog'} aria-labelledby={titleId} onCancel={onClose}>
      <h2 id={titleId}>{title}</h2>
      {children}
      {actions && <div className="row end">{actions}</div>}
      <Button className="button square quiet dismiss" icon={X} aria-label="Close" onClick={onClose} />
    </dialog>
  )
}

interface ConfirmProps {
  title: string
  /** The label of the confirming button, such as "Delete". */
  verb: string
  action: () => unknown
  /** What else the deletion affects, shown above the buttons. */
  warning?: ReactNode
  onClose: () => void
  children: ReactNode
}

/** Asks for confirmation before a deletion. If `action` fails, the dialog stays open and shows the error. */
export function Confirm({ title, verb, action, warning, onClose, children }: ConfirmProps) {
  const { mutate, isPending, error } = useMutation({ mutationFn: async () => await action(), onSuccess: onClose })
  const actions = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button variant="danger" busy={isPending} onClick={() => mutate()}>
        {verb}
      </Button>
    </>
  )
  return (
    <Dialog narrow title={title} onClose={onClose} actions={actions}>
      <p className="muted">{children}</p>
      {warning}
      {error && <FailureNotice failure={error} />}
    </Dialog>
  )
}
