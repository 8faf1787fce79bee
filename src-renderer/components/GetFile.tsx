import { Download, FolderOpen } from 'lucide-react'
import { call, desktop, serverUrl } from '../api/connection'
import { IconButton } from './Button'
import { Tip } from './Tip'

/**
 * An icon button for a file in a list: Show in folder on the desktop, and Download in a browser. A folder, or a file
 * with others beside it that go with it, comes as an archive.
 */
export function GetFile({ path, name }: { path: string; name: string }) {
  if (desktop) {
    const reveal = () => void call('files.reveal', { path })
    return <IconButton label={`Show ${name} in its folder`} icon={FolderOpen} onClick={reveal} />
  }
  const label = `Download ${name}`
  return (
    <Tip text={label}>
      <a
        className="button square quiet"
        aria-label={label}
        href={serverUrl('/api/exports', { path, whole: '' })}
        download
      >
        <Download />
      </a>
    </Tip>
  )
}
