import { constants, statSync } from 'node:fs'
import { access, copyFile, cp, link, mkdir, readdir, rm, stat, writeFile } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import type { Calls } from '../../contract/channels'
import { WhetstoneError } from '../../contract/errors'
import { exportWarning } from '../../contract/export'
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

/**
 * Copies a finished export, a file or a folder, from `made` to `path`, and writes `text` as its model card.
 * `checkPlace` runs just before the final rename, and throws to abort.
 */
async function deliver(
  context: Context,
  request: OutputRequest,
  made: string,
  path: string,
  text: string,
  checkPlace: () => void,
) {
  const isFolder = (await stat(made)).isDirectory()
  const card = isFolder ? cardInside(path) : cardBeside(path)
  const copy = () =>
    writeOutput(context, path, request, async (temporary) => {
      await cp(made, temporary, { recursive: true })
      let bytes = 0
      for (const file of isFolder ? (await readdir(made)).map((name) => join(temporary, name)) : [temporary]) {
        await sync(file)
        bytes += (await stat(file)).size
      }
      checkPlace()
      // A rename cannot replace an existing folder, so delete that first.
      if (isFolder) await rm(path, { recursive: true, force: true })
      return bytes
    })
  if (isFolder) await writeFile(cardInside(made), text)
  // A file's card is written before the copy and renamed into place after it, so a failure leaves neither.
  const bytes = await (isFolder
    ? copy()
    : writeOutput(context, card, { ...request, overwrite: true }, (temporary) => writeFile(temporary, text).then(copy)))
  return { bytes, card }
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
      function checkPlace() {
        checkOutput(context, path, request)
        if (exporter!.extension.startsWith('.')) {
          checkOutput(context, cardBeside(path), { ...request, overwrite: true })
          checkNoUserFiles(cardBeside(path))
        } else if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) checkNoUserFiles(path)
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
      const warning = [exportWarning(check), formatWarning].filter(Boolean).join(' ') || undefined
      const summary = { format: exporter.format, check, warning }
      const card = modelCard({ ...summary, run, step: step!, base, command: exporter.command(basename(path)) })
      // Check the destination again, since a file may have appeared there during scoring.
      const delivered = await deliver(context, request, made, path, card, checkPlace)
      const installed = install ? await exporter.install?.(path) : undefined
      return {
        path,
        ...delivered,
        ...summary,
        formats,
        command: exporter.command(path),
        system: systemPromptOf(run),
        ...installed,
      }
    },
  }
}
