import { useMutation } from '@tanstack/react-query'
import { Save } from 'lucide-react'
import { fileName } from '../../api/files'
import { Button } from '../../components/Button'
import { FailureNotice } from '../../components/Notice'
import { SavedFileActions } from './SavedFileActions'

interface SaveButtonProps {
  label: string
  save: (destination: { out: string | undefined; overwrite: boolean }) => Promise<{ path: string }>
}

/** A button that saves a file in the exports folder, and then offers to download, reveal or save it elsewhere. */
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
