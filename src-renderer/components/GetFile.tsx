import { Download, FolderOpen } from 'lucide-react'
import { call, desktop, serverUrl } from '../api/connection'
import { IconButton } from './Button'
import { Tip } from './Tip'

/** An icon button for a file in a list: Download in a browser, where a folder comes as an archive, or Show in folder. */
export function GetFile({ path, name }: { path: string; name: string }) {
  if (desktop) {
    const reveal = () => void call('files.reveal', { path })
    return <IconButton label={`Show ${name} in its folder`} icon={FolderOpen} onClick={reveal} />
  }
  const label = `Download ${name}`
  return (
    <Tip text={label}>
      <a className="button square quiet" aria-label={label} href={serverUrl('/api/exports', { path })} download>
        <Download />
      </a>
    </Tip>
  )
}
