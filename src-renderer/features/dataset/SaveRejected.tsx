import type { Calls } from '@contract/channels'
import type { Input } from '@contract/protocol'
import { useMutation } from '@tanstack/react-query'
import { Save } from 'lucide-react'
import { call } from '../../api/connection'
import { fileName } from '../../api/files'
import { Button } from '../../components/Button'
import { FailureNotice } from '../../components/Notice'
import { SavedFileActions } from '../export/SavedFileActions'

export function SaveRejected({ source }: { source: Input<Calls['datasets.saveRejected']> }) {
  const { mutate, data, error, isPending } = useMutation({
    mutationFn: (out?: string) => call('datasets.saveRejected', { ...source, out, overwrite: out !== undefined }),
  })
  return (
    <>
      {error && <FailureNotice failure={error} />}
      <div className="row">
        {data ? (
          <>
            <SavedFileActions path={data.path} onSaveAs={mutate} />
            <span className="muted">{fileName(data.path)}</span>
          </>
        ) : (
          <Button icon={Save} busy={isPending} onClick={() => mutate(undefined)}>
            Save them as CSV
          </Button>
        )}
      </div>
    </>
  )
}
