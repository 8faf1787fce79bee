import { constants, existsSync, statSync } from 'node:fs'
import { access, copyFile, mkdir, stat } from 'node:fs/promises'
import { dirname, join, resolve, sep } from 'node:path'
import type { Calls } from '../contract/channels'
import { WhetstoneError } from '../contract/errors'
import type { Handlers } from '../contract/protocol'
import type { Run } from '../contract/run'
import { writeAtomically } from '../formats/atomic'
import { listModels } from '../store/models'
import type { Context } from './context'
import { scratchFolder } from './home'
import { runFiles } from './runs/files'
import { currentRun } from './runs/handlers'
import { engineFor } from './runs/prepare'
import { resolveRun } from './targets'

export function exportHandlers(context: Context): Pick<Handlers<Calls>, 'exports.create'> {
  return {
    async 'exports.create'({ run: id, format, out, overwrite }, call) {
      const run = currentRun(context, id)
      const { model, adapter } = await resolveRun(context, run, call)
      const path = choosePath(context, run, out, overwrite)
      checkVacant(context, path, overwrite)
      await mkdir(dirname(path), { recursive: true })
      await access(dirname(path), constants.W_OK)

      // The worker writes into the home, so that one that is killed leaves nothing in the person's folder.
      await using scratch = await scratchFolder(context.home)
      const made = join(scratch.path, 'export.gguf')
      const files = runFiles(context.home, id)
      const held_out = (run.data?.eval_rows ?? 0) > 0
      await using trainer = context.supervisor.start('trainer', { log: files.log })
      const engine = engineFor(run.recipe, model, context.supervisor.threads)
      const check = await trainer.call(
        'export',
        { engine, format, adapter, tokens: held_out ? files.eval : files.train, out: made },
        { signal: call.signal, onUpdate: call.report },
      )
      await writeAtomically(path, async (temporary) => {
        await copyFile(made, temporary)
        // Scoring takes a while, and a file may have appeared meanwhile.
        checkVacant(context, path, overwrite)
      })
      const command = `llama-cli -m ${quote(model.path)} --lora ${quote(path)}`
      return { path, bytes: (await stat(path)).size, check: { ...check, held_out }, command }
    },
  }
}

/** `out` is a file, or a folder to put one in. In a folder, the name is one that is not taken. */
function choosePath({ home }: Context, run: Run, out: string | undefined, overwrite: boolean): string {
  const path = resolve(out ?? home.exports)
  const isFolder = out?.endsWith('/') || out?.endsWith(sep) || statSync(path, { throwIfNoEntry: false })?.isDirectory()
  if (!isFolder) return path
  const stem = `${run.name.replace(/[^\p{L}\p{N}]+/gu, '-').slice(0, 40)}-${run.run}`.replace(/^-+/, '')
  for (let copy = 1; ; copy++) {
    const candidate = join(path, `${stem}${copy === 1 ? '' : `-${copy}`}.lora.gguf`)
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
