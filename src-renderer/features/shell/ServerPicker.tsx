import type { Listing, PickerKind } from '@contract/hosts'
import { useMutation } from '@tanstack/react-query'
import { CornerLeftUp, File, Folder } from 'lucide-react'
import { type KeyboardEvent, useEffect, useRef, useState } from 'react'
import { call } from '../../api/connection'
import { serverPickerRequest } from '../../api/files'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Dialog } from '../../components/Dialog'
import { formatBytes, formatCount } from '../../components/format'
import { FailureNotice } from '../../components/Notice'
import { RowForm } from '../../components/RowForm'

const titles: Record<PickerKind, string> = {
  adapter: 'Choose a GGUF adapter, or adapter_model.safetensors',
  data: 'Choose a file or a folder on the server',
  model: 'Choose a GGUF file on the server',
  folder: 'Choose a model folder on the server',
  config: 'Choose an MCP configuration on the server',
  module: 'Choose an environment on the server',
  datasets: 'Choose a folder of data on the server',
  workspace: 'Choose the folder to copy',
  storage: 'Choose where to store models and runs',
}

let lastFolder: string | undefined

function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key]
  if (!direction) return
  event.preventDefault()
  const buttons = [...event.currentTarget.querySelectorAll<HTMLElement>('button:enabled')]
  buttons[buttons.indexOf(event.target as HTMLElement) + direction]?.focus()
}

function Picker({ wanted, answer }: { wanted: PickerKind; answer: (path: string | null) => void }) {
  const isFolder = ['folder', 'workspace', 'datasets', 'storage'].includes(wanted)
  const [listing, setListing] = useState<Listing>()
  const [typed, setTyped] = useState('')
  const list = useRef<HTMLDivElement>(null)
  const { mutate: open, error } = useMutation({
    mutationFn: (path: string | undefined) => call('files.list', { path }),
    onSuccess(found) {
      lastFolder = found.path
      if (found.file && !isFolder) return answer(found.file)
      setListing(found)
      setTyped(found.path)
    },
  })
  useEffect(() => open(lastFolder), [open])
  // Opening a folder replaces the listing and removes the focused button, so move focus to the new listing.
  useEffect(() => {
    if (document.activeElement === document.body) list.current?.querySelector('button')?.focus()
  }, [listing])

  const actions = (
    <>
      <Button onClick={() => answer(null)}>Cancel</Button>
      {(isFolder || wanted === 'data') && (
        <Button variant={isFolder ? 'primary' : 'plain'} disabled={typed === ''} onClick={() => answer(typed)}>
          Choose this folder
        </Button>
      )}
    </>
  )
  return (
    <Dialog title={titles[wanted]} onClose={() => answer(null)} actions={actions}>
      <RowForm onSubmit={() => open(typed)}>
        <input
          className="input"
          aria-label="Path"
          spellCheck={false}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
        <Button type="submit">Go</Button>
      </RowForm>
      {error && <FailureNotice failure={error} />}
      <div ref={list} key={listing?.path} className="listing" onKeyDown={moveFocus}>
        {listing?.parent != null && (
          <button className="entry" onClick={() => open(listing.parent!)}>
            <CornerLeftUp />
            Up one folder
          </button>
        )}
        {listing?.entries.map(({ name, path, bytes }) => (
          <button
            key={name}
            className="entry"
            disabled={bytes !== null && isFolder}
            onClick={() => (bytes === null ? open(path) : answer(path))}
          >
            {bytes === null ? <Folder /> : <File />}
            <span className="grow clip name">{name}</span>
            {bytes !== null && <span className="small figures">{formatBytes(bytes)}</span>}
          </button>
        ))}
        {listing?.entries.length === 0 && <p className="caption muted">This folder is empty.</p>}
        {!!listing?.omitted && (
          <p className="caption muted">{formatCount(listing.omitted)} more are not shown. Type a path to reach them.</p>
        )}
      </div>
    </Dialog>
  )
}

/** A picker for files on the web host. A browser's own dialog only shows the computer that the browser runs on. */
export function ServerPicker() {
  const choice = useStore(serverPickerRequest)
  return choice && <Picker {...choice} />
}
