import { constants } from 'node:fs'
import { access, copyFile, cp, link, mkdir, readdir, rm, stat } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import type { Calls } from '../contract/channels'
import { WhetstoneError } from '../contract/errors'
import type { Handlers } from '../contract/protocol'
import { exportWarning, parseRunName } from '../contract/run'
import { sync, writeAtomically } from '../formats/atomic'
import type { Context } from './context'
import { checkFreeSpace } from './disk'
import { checkVacant, choosePath } from './export-paths'
import { ofForecaster, ofLanguageModel } from './exporters'
import { scratchFolder } from './home'
import { currentRun } from './runs/orphans'
import { systemOf } from './targets'

/** Copies a file or a folder of files into place, and gives its size. `checkPlace` may throw at the last moment. */
function deliver(made: string, path: string, checkPlace: () => void): Promise<number> {
  return writeAtomically(path, async (temporary) => {
    await cp(made, temporary, { recursive: true })
    const isFolder = (await stat(made)).isDirectory()
    let bytes = 0
    for (const file of isFolder ? (await readdir(made)).map((name) => join(temporary, name)) : [temporary]) {
      await sync(file)
      bytes += (await stat(file)).size
    }
    checkPlace()
    // Renaming a folder replaces nothing.
    if (isFolder) await rm(path, { recursive: true, force: true })
    return bytes
  })
}

export function exportHandlers(context: Context): Pick<Handlers<Calls>, 'exports.create'> {
  return {
    async 'exports.create'({ run: name, format, out, overwrite }, call) {
      const run = currentRun(context, parseRunName(name).id)
      const { step = run.checkpoint } = parseRunName(name)
      const { trained, weights, exporters } = await (run.recipe.method === 'forecast'
        ? ofForecaster(context, run, step, call)
        : ofLanguageModel(context, name, step!, call))
      const formats = exporters.map((each) => each.format)
      const exporter = exporters[format ? formats.indexOf(format) : 0]
      if (!exporter) {
        const message = `The run ${run.run} trained ${trained}, so it cannot be exported as ${format}.`
        throw new WhetstoneError('bad_request', message, `Export it as ${formats.join(' or ')}.`)
      }
      const at = step === run.checkpoint && run.status === 'finished' ? '' : `-step-${step}`
      const stem = `${run.name.replace(/[^\p{L}\p{N}]+/gu, '-').slice(0, 40)}-${run.run}${at}`
      const path = choosePath(context, stem.replace(/^-+/, ''), exporter.extension, out, overwrite)
      checkVacant(context, path, overwrite)
      await mkdir(dirname(path), { recursive: true })
      await access(dirname(path), constants.W_OK)
      const copies = (await stat(dirname(path))).dev === (await stat(context.home.scratch)).dev ? 2 : 1
      checkFreeSpace(
        dirname(path),
        copies * exporter.bytes,
        'The export',
        'Free some space, or export to another disk.',
      )
      checkFreeSpace(context.home.scratch, exporter.bytes, 'Checking the export')

      // The worker writes into the home, so that one that is killed leaves nothing in the person's folder.
      await using scratch = await scratchFolder(context.home)
      const [made, pinned] = [join(scratch.path, 'export'), join(scratch.path, 'trained')]
      // A run that is still going deletes its old checkpoints.
      await link(weights, pinned).catch(() => copyFile(weights, pinned))
      const check = await exporter.write(pinned, made)
      // Scoring takes a while, and a file may have appeared meanwhile.
      const bytes = await deliver(made, path, () => checkVacant(context, path, overwrite))
      const described = { command: exporter.command(path), system: systemOf(run), warning: exportWarning(check) }
      return { path, bytes, format: exporter.format, formats, check, ...described }
    },
  }
}
