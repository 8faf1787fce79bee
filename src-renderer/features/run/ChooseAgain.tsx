/** The questions that come before a repeat whose start or files are gone. */
import type { FileKey } from '@contract/calls/runs'
import type { PickerKind } from '@contract/hosts'
import { useState } from 'react'
import { choosePath, fileName } from '../../api/files'
import { links } from '../../api/route'
import { Button } from '../../components/Button'
import { Notice } from '../../components/Notice'
import type { Start } from './gaps'

export function ChooseStart({
  title,
  starts,
  onChoose,
}: {
  title: string
  starts: Start[]
  onChoose: (start: Start) => void
}) {
  const [index, setIndex] = useState(0)
  return (
    <div className="stack snug">
      <Notice tone="warning" title={title} detail="Choose what the new run starts from. Its result may then differ." />
      <div className="row wrap">
        {starts.length > 0 && (
          <>
            <select
              className="input grow"
              aria-label="Start from"
              value={index}
              onChange={({ target }) => setIndex(Number(target.value))}
            >
              {starts.map(({ label }, value) => (
                <option key={value} value={value}>
                  {label}
                </option>
              ))}
            </select>
            <Button variant="primary" onClick={() => onChoose(starts[index] ?? starts[0]!)}>
              Start from this
            </Button>
          </>
        )}
        <a className="button plain" href={links.models}>
          Add or find a model
        </a>
      </div>
    </div>
  )
}

/** The pickers for each key: one for a file, one for a folder, or both. */
const pickers: Record<FileKey, { file?: PickerKind; folder?: PickerKind }> = {
  data: { file: 'data', folder: 'datasets' },
  more_data: { file: 'data', folder: 'datasets' },
  eval_data: { file: 'data', folder: 'datasets' },
  adapter: { file: 'adapter' },
  environment: { file: 'module' },
  metrics: { file: 'module' },
  schema: { file: 'config' },
  mcp_config: { file: 'config' },
  mcp_folder: { folder: 'workspace' },
}

export function ChooseFile({
  lost,
  onChoose,
}: {
  lost: { key: FileKey; path: string }
  onChoose: (path: string) => void
}) {
  const choose = (wanted: PickerKind) => void choosePath(wanted).then((path) => path && onChoose(path))
  return (
    <Notice
      tone="warning"
      title={`“${fileName(lost.path)}” has been moved or deleted.`}
      detail={`It was at “${lost.path}”.`}
    >
      {Object.entries(pickers[lost.key]).map(([noun, wanted]) => (
        <Button key={noun} onClick={() => choose(wanted)}>
          Choose a {noun}…
        </Button>
      ))}
    </Notice>
  )
}
