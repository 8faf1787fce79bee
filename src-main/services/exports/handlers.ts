import { constants, statSync } from 'node:fs'
import { access, copyFile, cp, link, mkdir, readdir, rm, stat, writeFile } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import type { Calls } from '../../contract/channels'
import { WhetstoneError } from '../../contract/errors'
import { exportWarning, pictureWarning, promptWarning, taskWarning } from '../../contract/export'
import type { Handlers } from '../../contract/protocol'
import { parseRunName } from '../../contract/run'
import { sync } from '../../formats/atomic'
import type { Context } from '../../runtime/context'
import { checkFreeSpace } from '../../runtime/disk'
import { scratchFolder } from '../../runtime/scratch'
import { checkOutput, type OutputRequest } from '../output/guard'
import { writeOutput } from '../output/write'
import { runKindOf } from '../runs/kinds/registry'
import { currentRun } from '../runs/orphans'
import { systemPromptOf } from '../targets'
import { modelCard } from './card'
import { cardBeside, cardInside, checkNoUserFiles, choosePath, stemOf } from './paths'

type Move = [made: string, path: string]

/** Copies a file, or a folder of files, durably. Returns the size. */
async function copy(from: string, to: string): Promise<number> {
  await cp(from, to, { recursive: true })
  const files = (await stat(to)).isDirectory() ? (await readdir(to)).map((name) => join(to, name)) : [to]
  let bytes = 0
  for (const file of files) {
    await sync(file)
    bytes += (await stat(file)).size
  }
  return bytes
}

/**
 * Copies each file or folder of a finished export from where it was made to its place, and returns the size of the
 * last. All are copied before any is renamed into place, so a failure leaves none. `checkPlace` runs just before the
 * renames, and throws to abort.
 */
function deliver(
  context: Context,
  request: OutputRequest,
  [[made, path], ...rest]: [Move, ...Move[]],
  checkPlace: () => void,
): Promise<number> {
  const [next, ...later] = rest
  // `checkPlace` has found any file beside the export to be an earlier export's, which may always be replaced.
  return writeOutput(context, path, next ? { ...request, overwrite: true } : request, async (temporary) => {
    const bytes = await copy(made, temporary)
    if (next) return deliver(context, request, [next, ...later], checkPlace)
    checkPlace()
    // A rename cannot replace an existing folder, so delete that first.
    if ((await stat(made)).isDirectory()) await rm(path, { recursive: true, force: true })
    return bytes
  })
}

export function exportHandlers(context: Context): Pick<Handlers<Calls>, 'exports.create'> {
  return {
    async 'exports.create'({ run: name, format, out, overwrite, install }, call) {
      const run = currentRun(context, parseRunName(name).id)
      const { step = run.checkpoint } = parseRunName(name)
      const { trained, weights, base, exporters } = await runKindOf(run.recipe).export(context, run, step, call)
      const formats = exporters.map((each) => each.format)
      const exporter = exporters[format ? formats.indexOf(format) : 0]
      if (!exporter) {
        const message = `The run ${run.run} trained ${trained}, so it cannot be exported as ${format}.`
        throw new WhetstoneError('bad_request', message, `Export it as ${formats.join(' or ')}.`)
      }
      const path = choosePath(context, stemOf(run, step), exporter.extension, out, overwrite)
      const request = { run: name, overwrite }
      const isFile = exporter.extension.startsWith('.')
      const cardOf = isFile ? cardBeside : cardInside
      const companionsOf = (file: string) => exporter.companions?.(file) ?? []
      const filesBeside = (file: string) => (isFile ? [cardOf(file), ...companionsOf(file)] : [])
      function checkPlace() {
        checkOutput(context, path, request)
        for (const file of filesBeside(path)) {
          checkOutput(context, file, { ...request, overwrite: true })
          checkNoUserFiles(file)
        }
        if (!isFile && statSync(path, { throwIfNoEntry: false })?.isDirectory()) checkNoUserFiles(path)
      }
      checkPlace()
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

      // The worker writes into the home, so that if it is killed it leaves nothing in the user's folder.
      await using scratch = await scratchFolder(context.home)
      const [made, pinned] = [join(scratch.path, 'export'), join(scratch.path, 'trained')]
      // Link or copy the weights, since a run that is still training may delete this checkpoint.
      await link(weights, pinned).catch(() => copyFile(weights, pinned))
      const { check, warning: formatWarning } = await exporter.write(pinned, made)
      const ofCheck = [taskWarning, exportWarning, pictureWarning, promptWarning].map((warn) => warn(check))
      const warning = [...ofCheck, formatWarning, exporter.caveat].filter(Boolean).join(' ') || undefined
      const summary = { format: exporter.format, check, warning }
      const commandsFor = (file: string) => ({
        command: exporter.command(file),
        server_command: exporter.serverCommand?.(file),
      })
      const card = modelCard({
        ...summary,
        run,
        step: step!,
        base,
        advice: exporter.advice,
        ...commandsFor(basename(path)),
      })
      await writeFile(cardOf(made), card)
      const [from, to] = [made, path].map((file) => [...filesBeside(file), file]) as [string[], string[]]
      const moves = from.map((file, index): Move => [file, to[index]!]) as [Move, ...Move[]]
      // Check the destination again, since a file may have appeared there during scoring.
      const bytes = await deliver(context, request, moves, checkPlace)
      const installed = install ? await exporter.install?.(path) : undefined
      return {
        path,
        bytes,
        card: cardOf(path),
        companions: companionsOf(path),
        ...summary,
        formats,
        mmproj: exporter.mmproj?.(path),
        ...commandsFor(path),
        system: systemPromptOf(run),
        ...installed,
      }
    },
  }
}
