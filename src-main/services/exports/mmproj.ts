/** The mmproj file that goes with the export of a run that has seen pictures. */
import { basename, dirname, join } from 'node:path'
import { TRAINED_SIZE, type Vision } from '../../contract/picture'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { parseRunName, type Run } from '../../contract/run'
import { readGguf } from '../../formats/gguf'
import { copyGguf } from '../../formats/gguf-copy'
import type { Context } from '../../runtime/context'
import { hasSeenPictures } from '../../store/pictures'
import { findRun } from '../../store/runs'
import { pictureFormats } from '../../tokenization/pictures/registry'
import { imageSizeOf } from '../../tokenization/pictures/tiles'
import { CARD_MARK } from './card'

/** Its name in an export that is a folder. */
export const MMPROJ_FILE = 'mmproj.gguf'

/** llama.cpp and LM Studio know an mmproj by the start of its name. */
export const mmprojBesideExport = (path: string) =>
  join(dirname(path), `mmproj-${basename(path).replace(/(\.gguf)?$/i, '.gguf')}`)

/** The latest of a run's stages that has seen pictures, which is often the run itself. */
export function stageWithPictures(context: Context, run: Run): Run | undefined {
  if (hasSeenPictures(context.db, run.run)) return run
  const parent = run.recipe.from && findRun(context.db, parseRunName(run.recipe.from).id)
  return parent ? stageWithPictures(context, parent) : undefined
}

/** The flags with which llama.cpp sees pictures at the run's size, for a family whose header cannot hold that. */
export const sizeFlags = (vision: Vision) =>
  pictureFormats[vision.type]!.flags?.(vision.settings, imageSizeOf(vision)) ?? []

/** Ollama 0.24 runs a model that has a separate mmproj with an old llama.cpp, which fails on every other family. */
export const runsInOllama = ({ type }: Vision) => type === 'idefics3'

/** Copies the run's mmproj, with a header that makes llama.cpp and Whetstone lay pictures out as training did. */
export async function writeMmproj(vision: Vision, out: string, call: CallContext<Progress>): Promise<void> {
  const source = await readGguf(vision.path)
  const metadata = source.metadata()
  const size = imageSizeOf(vision)
  const sized = { ...pictureFormats[vision.type]!.header(vision.settings, size), [TRAINED_SIZE]: size }
  for (const [key, value] of Object.entries(sized)) metadata[key] = { type: 'u32', value }
  // The mark comes first, so that this file is told from one of the user's own by its first bytes.
  const marked = { 'whetstone.export': { type: 'string' as const, value: CARD_MARK }, ...metadata }
  await copyGguf([source], out, marked, 'Copying the picture encoder', call)
}
