import { constants, existsSync, statSync } from 'node:fs'
import { access, copyFile, link, mkdir, stat } from 'node:fs/promises'
import { dirname, join, resolve, sep } from 'node:path'
import type { Calls } from '../contract/channels'
import { WhetstoneError } from '../contract/errors'
import { isAgent } from '../contract/methods'
import type { Handlers } from '../contract/protocol'
import { type ExportFormat, parseRunName, type Run } from '../contract/run'
import { writeAtomically } from '../formats/atomic'
import { listModels } from '../store/models'
import { episodesToCheck } from './agents/saving'
import type { Context } from './context'
import { checkFreeSpace } from './disk'
import { scratchFolder } from './home'
import { runFiles } from './runs/files'
import { stageFor } from './runs/prepare'
import { resolveRun, samplerFiles } from './targets'

/** What each kind of run gives. */
const outputs: Record<Run['recipe']['tuning'], { format: ExportFormat; extension: string; trained: string }> = {
  lora: { format: 'gguf-lora', extension: '.lora.gguf', trained: 'an adapter' },
  full: { format: 'merged', extension: '.gguf', trained: 'every weight' },
}

export function exportHandlers(context: Context): Pick<Handlers<Calls>, 'exports.create'> {
  return {
    async 'exports.create'({ run: name, format, out, overwrite }, call) {
      const { run, model, trained } = await resolveRun(context, name, call)
      const output = outputs[trained.tuning]
      if (format && format !== output.format) {
        const message = `The run ${run.run} trained ${output.trained}, so it cannot be exported as ${format}.`
        throw new WhetstoneError('bad_request', message, `Export it as ${output.format}.`)
      }
      const { step = run.checkpoint } = parseRunName(name)
      const at = step === run.checkpoint && run.status === 'finished' ? '' : `-step-${step}`
      const stem = `${run.name.replace(/[^\p{L}\p{N}]+/gu, '-').slice(0, 40)}-${run.run}${at}`
      const path = choosePath(context, stem.replace(/^-+/, ''), output.extension, out, overwrite)
      checkVacant(context, path, overwrite)
      await mkdir(dirname(path), { recursive: true })
      await access(dirname(path), constants.W_OK)
      const { size } = await stat(trained.path)
      const copies = (await stat(dirname(path))).dev === (await stat(context.home.scratch)).dev ? 2 : 1
      checkFreeSpace(dirname(path), copies * size, 'The export', 'Free some space, or export to another disk.')
      checkFreeSpace(context.home.scratch, size, 'Checking the export')

      // The worker writes into the home, so that one that is killed leaves nothing in the person's folder.
      await using scratch = await scratchFolder(context.home)
      const made = join(scratch.path, 'export.gguf')
      // A run that is still going deletes its old checkpoints.
      const pinned = { ...trained, path: join(scratch.path, 'trained.gguf') }
      await link(trained.path, pinned.path).catch(() => copyFile(trained.path, pinned.path))
      const files = runFiles(context.home, run.run)
      const held_out = (run.data?.eval_rows ?? 0) > 0
      const own = { recipe: run.recipe, tokens: held_out ? files.eval : files.train, held_out }
      const rows = isAgent(run.recipe.method) ? await episodesToCheck(context, run, step!, scratch.path) : own
      await using trainer = context.supervisor.start('trainer', { log: files.log })
      const stage = stageFor(rows.recipe, model, files.folder, context.supervisor.threads)
      const check = await trainer.call(
        'export',
        { ...stage, trained: pinned, tokens: rows.tokens, out: made },
        { signal: call.signal, onUpdate: call.report },
      )
      await writeAtomically(path, async (temporary) => {
        await copyFile(made, temporary)
        // Scoring takes a while, and a file may have appeared meanwhile.
        checkVacant(context, path, overwrite)
      })
      const loaded = samplerFiles(model.path, { ...trained, path })
      const command = `llama-cli -m ${quote(loaded.model)}${loaded.adapter ? ` --lora ${quote(loaded.adapter)}` : ''}`
      return { path, bytes: (await stat(path)).size, check: { ...check, held_out: rows.held_out }, command }
    },
  }
}

/** `out` is a file, or a folder to put one in. In a folder, the name is one that is not taken. */
function choosePath(
  { home }: Context,
  stem: string,
  extension: string,
  out: string | undefined,
  overwrite: boolean,
): string {
  const path = resolve(out ?? home.exports)
  const isFolder = out?.endsWith('/') || out?.endsWith(sep) || statSync(path, { throwIfNoEntry: false })?.isDirectory()
  if (!isFolder) return path
  for (let copy = 1; ; copy++) {
    const candidate = join(path, `${stem}${copy === 1 ? '' : `-${copy}`}${extension}`)
    if (overwrite || !existsSync(candidate)) return candidate
  }
}

function checkVacant({ db }: Context, path: string, overwrite: boolean): void {
  const identity = (file: string) => {
    const stats = statSync(file, { bigint: true, throwIfNoEntry: false })
    return stats && `${stats.dev}:${stats.ino}`
  }
  const existing = identity(path)
  if (!existing) return
  if (listModels(db).some((model) => existsSync(model.path) && identity(model.path) === existing)) {
    throw new WhetstoneError('in_use', `${path} is a model, which an export never replaces.`, 'Choose another name.')
  }
  if (!overwrite) {
    const hint = 'Choose another name, or pass --overwrite to replace it.'
    throw new WhetstoneError('already_exists', `${path} already exists.`, hint)
  }
}

/** One argument, for this platform's usual shell. */
export function quote(argument: string, platform = process.platform): string {
  if (/^[\w./:-]+$/.test(argument)) return argument
  return platform === 'win32' ? `"${argument}"` : `'${argument.replaceAll("'", `'\\''`)}'`
}
