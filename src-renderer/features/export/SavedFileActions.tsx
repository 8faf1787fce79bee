import { Download, FolderOpen } from 'lucide-react'
import { call, desktop, serverUrl } from '../../api/connection'
import { fileName } from '../../api/files'
import { Button } from '../../components/Button'

/**
 * The buttons for a saved file: Download in a browser, or "Save as" and "Show in folder" on the desktop. `onSaveAs` may
 * overwrite its path, because the native save dialog has already asked for confirmation.
 */
export function SavedFileActions({ path, onSaveAs }: { path: string; onSaveAs: (out: string) => void }) {
  if (!desktop) {
    return (
      <a className="button primary" href={serverUrl('/api/exports', { path })} download>
        <Download />
        Download
      </a>
    )
  }
  const saveAs = async () => {
    const chosen = await call('dialogs.save', { name: fileName(path) })
    if (chosen.path) onSaveAs(chosen.path)
  }
  return (
    <>
      <Button onClick={() => void saveAs()}>Save as…</Button>
      <Button variant="primary" icon={FolderOpen} onClick={() => void call('files.reveal', { path })}>
        Show in folder
      </Button>
    </>
  )
}
