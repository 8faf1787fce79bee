import { useMutation } from '@tanstack/react-query'
import { Save } from 'lucide-react'
import { fileName } from '../../api/files'
import { Button } from '../../components/Button'
import { FailureNotice } from '../../components/Notice'
import { SavedFileActions } from './SavedFileActions'

interface SaveButtonProps {
  label: string
  save: (place: { out: string | undefined; overwrite: boolean }) => Promise<{ path: string }>
}

/** Writes a file among the exports, and then offers it. */
export function SaveButton({ label, save }: SaveButtonProps) {
  const { mutate, data, error, isPending } = useMutation({
    mutationFn: (out?: string) => save({ out, overwrite: out !== undefined }),
  })
  return (
    <>
      {error && <FailureNotice failure={error} />}
      <div className="row wrap">
        {data ? (
          <>
            <SavedFileActions path={data.path} onSaveAs={mutate} />
            <span className="muted">{fileName(data.path)}</span>
          </>
        ) : (
          <Button icon={Save} busy={isPending} onClick={() => mutate(undefined)}>
            {label}
          </Button>
        )}
      </div>
    </>
  )
}
