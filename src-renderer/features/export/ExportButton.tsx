import type { ExportFormat } from '@contract/export'
import { Download, Package } from 'lucide-react'
import { useState } from 'react'
import { call, desktop, serverUrl } from '../../api/connection'
import { fileName } from '../../api/files'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Command } from '../../components/Command'
import { Dialog } from '../../components/Dialog'
import { Fold } from '../../components/Fold'
import { TaskView } from '../../components/Progress'
import { Term } from '../../components/Tip'
import { formatBytes } from '../../components/format'
import { glossary } from '../../components/glossary'
import { CheckReport } from './CheckReport'
import { type Exported, exportOf } from './exporting'
import { SavedFileActions } from './SavedFileActions'

const kinds: Record<ExportFormat, { offer: string; use: string }> = {
  'gguf-lora': { offer: 'Adapter for llama.cpp', use: 'Run it with llama.cpp' },
  merged: { offer: 'One merged model', use: 'Run it with llama.cpp' },
  ollama: { offer: 'Model for Ollama', use: 'Run it with Ollama' },
  peft: { offer: 'Adapter for PEFT', use: 'Load it in Python' },
  safetensors: { offer: 'Forecaster', use: 'Forecast with it' },
}

const isFolder = (format: ExportFormat) => format === 'peft' || format === 'ollama'

function startExport(run: string, format?: ExportFormat, out?: string): void {
  const input = { run, format, out, overwrite: out !== undefined, install: out === undefined }
  exportOf(run).start((options) => call('exports.create', input, options))
}

function Result({
  target,
  path,
  bytes,
  format,
  formats,
  check,
  warning,
  command,
  server_command,
  ollama,
  mmproj,
}: Exported & { target: string }) {
  const others = formats.filter((each) => each !== format)
  const isAdapter = format === 'gguf-lora' || format === 'peft'
  return (
    <>
      <p className="muted">
        The {isAdapter ? <Term means={glossary.adapter}>adapter</Term> : 'model'} was saved as {fileName(path)} (
        {formatBytes(bytes)}), with a model card.
        {mmproj && ` It reads pictures with ${fileName(mmproj)}, which must stay with it.`}
        {!desktop && isFolder(format) && ' It is a folder, so it downloads as a zip archive.'}
      </p>
      <CheckReport check={check} warning={warning} isForecaster={format === 'safetensors'} />
      <div className="stack tight">
        <h3>{kinds[format].use}</h3>
        {ollama && <p className={ollama.created ? 'muted' : 'caution'}>{ollama.note}</p>}
        <Command text={command} />
        {server_command && (
          <Fold title="Serve it with llama.cpp">
            <Command text={server_command} />
          </Fold>
        )}
      </div>
      {others.length > 0 && (
        <div className="row wrap" role="group" aria-label="Other formats">
          <span className="muted">Also save as</span>
          {others.map((other) => (
            <Button key={other} onClick={() => startExport(target, other)}>
              {kinds[other].offer}
            </Button>
          ))}
        </div>
      )}
    </>
  )
}

interface ExportButtonProps {
  run: string
  step: number
  variant: 'primary' | 'plain'
  /** The accessible name, for pages that have several Export buttons. */
  label?: string
}

/** Exports a checkpoint, checks the file and shows the result. Closing the dialog does not cancel the export. */
export function ExportButton({ run, step, variant, label }: ExportButtonProps) {
  const target = `${run}@${step}`
  const task = exportOf(target)
  const state = useStore(task)
  const [open, setOpen] = useState(false)
  const result = state.status === 'done' ? state.result : undefined
  const begin = () => {
    if (state.status === 'idle' || state.status === 'failed') startExport(target)
    setOpen(true)
  }

  return (
    <>
      <Button variant={variant} aria-label={label} icon={Package} onClick={begin}>
        Export
      </Button>
      {open && state.status !== 'idle' && (
        <Dialog
          title={{ working: 'Exporting', done: 'Exported and checked', failed: 'The export failed' }[state.status]}
          onClose={() => setOpen(false)}
          actions={
            result && (
              <>
                {!desktop && result.companions.length > 0 && (
                  <a
                    className="button plain"
                    href={serverUrl('/api/exports', { path: result.path, whole: '' })}
                    download
                  >
                    <Download />
                    Download with its {result.mmproj ? 'mmproj' : 'chat template'}
                  </a>
                )}
                <SavedFileActions path={result.path} onSaveAs={(out) => startExport(target, result.format, out)} />
              </>
            )
          }
        >
          {state.status === 'working' && (
            <p className="muted">The file is written, then loaded again and scored, to be sure that it works.</p>
          )}
          <TaskView task={task} waiting="Writing the file" />
          {result && <Result {...result} target={target} />}
        </Dialog>
      )}
    </>
  )
}
