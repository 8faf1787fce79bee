import { discardUpload, unfinishedUpload } from '../api/folder-upload'
import { useStore } from '../api/store'
import type { Task } from '../api/task'
import { Button } from './Button'
import { Notice } from './Notice'

/** Says how to go on with a folder whose upload a reload cut short. `task` is the one that would be uploading it. */
export function UnfinishedUpload<Result>({ task }: { task: Task<Result> }) {
  const upload = useStore(unfinishedUpload)
  if (useStore(task).status !== 'idle' || !upload) return null
  return (
    <Notice
      tone="info"
      title={`The upload of ${upload.name} has not finished.`}
      detail="Drop it again, and only the missing files are sent."
    >
      <Button onClick={() => discardUpload(upload.key)}>Discard</Button>
    </Notice>
  )
}
