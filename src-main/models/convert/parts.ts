/** A GGUF model that `llama-gguf-split` has cut into files named `<name>-00001-of-00003.gguf` and so on. */
import { existsSync } from 'node:fs'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { readGgufPart } from '../../formats/gguf'
import { copyGguf } from '../../formats/gguf-copy'

const SUFFIX = /-\d{5}-of-(?!00000)(\d{5})(\.gguf)$/i

/** The file names of all the parts, given that of any one. A name without a part number is returned alone. */
export function partsOf(name: string): string[] {
  const [, count, extension] = SUFFIX.exec(name) ?? []
  if (!count) return [name]
  const suffix = (part: number) => `-${String(part).padStart(5, '0')}-of-${count}${extension}`
  return Array.from({ length: Number(count) }, (_, index) => name.replace(SUFFIX, suffix(index + 1)))
}

/** A file's name without its part number and extension. */
export function nameOfGguf(fileName: string): string {
  return fileName.replace(SUFFIX, '$2').replace(/(?<=.)\.gguf$/i, '')
}

export function missingPart(name: string): WhetstoneError {
  return new WhetstoneError('bad_model', `The part ${name} of this split model is missing.`, 'Get all of its parts.')
}

/** Joins the parts into one file, since the trainer memory-maps a single file. */
export async function joinParts(paths: string[], out: string, call: Partial<CallContext<Progress>> = {}) {
  const absent = paths.find((path) => !existsSync(path))
  if (absent) throw missingPart(absent)
  const parts = []
  for (const path of paths) parts.push(await readGgufPart(path))
  const first = parts[0]!
  const names = parts.flatMap(({ tensors }) => [...tensors.keys()])

  const inOrder = parts.every((part, index) => part.number('split.no') === index)
  const distinct = new Set(names).size
  if (!inOrder || distinct !== names.length || distinct !== first.number('split.tensors.count')) {
    const message = `${first.path} and the files named like it are not the parts of one model.`
    throw new WhetstoneError('bad_model', message, 'Download all of its parts again.')
  }

  const metadata = Object.entries(first.metadata()).filter(([key]) => !key.startsWith('split.'))
  await copyGguf(parts, out, Object.fromEntries(metadata), 'Joining the parts', call)
}
