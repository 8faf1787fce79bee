import { MAX_NAME_LENGTH, type Run } from '@contract/run'
import { useMutation } from '@tanstack/react-query'
import { Pencil } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { Button, IconButton } from '../../components/Button'
import { Dialog } from '../../components/Dialog'
import { FailureNotice } from '../../components/Notice'
import { RowForm } from '../../components/RowForm'

export function RenameButton({ run }: { run: Run }) {
  const [typed, setTyped] = useState<string | null>(null)
  const { mutate, error } = useMutation({
    mutationFn: (name: string) => call('runs.rename', { run: run.run, name }),
    onSuccess: () => setTyped(null),
  })
  return (
    <>
      <IconButton label="Rename this run" icon={Pencil} onClick={() => setTyped(run.name)} />
      {typed !== null && (
        <Dialog narrow title="Rename this run" onClose={() => setTyped(null)}>
          <RowForm onSubmit={() => mutate(typed)}>
            <input
              className="input"
              aria-label="Name"
              maxLength={MAX_NAME_LENGTH}
              value={typed}
              onFocus={({ target }) => target.select()}
              onChange={({ target }) => setTyped(target.value)}
            />
            <Button type="submit" variant="primary" disabled={typed.trim() === ''}>
              Rename
            </Button>
          </RowForm>
          {error && <FailureNotice failure={error} />}
        </Dialog>
      )}
    </>
  )
}
