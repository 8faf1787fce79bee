/** A GGUF model that `llama-gguf-split` has cut into files named `<name>-00001-of-00003.gguf` and so on. */
import { existsSync } from 'node:fs'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { type Gguf, readGgufPart } from '../../formats/gguf'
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

export async function readParts(paths: string[]): Promise<Gguf[]> {
  const absent = paths.find((path) => !existsSync(path))
  if (absent) throw missingPart(absent)
  const parts = []
  for (const path of paths) parts.push(await readGgufPart(path))
  return parts
}

/** One header that lists the tensors of all the parts. It describes the model, but cannot be used to read a tensor. */
export function joinHeaders(parts: Gguf[]): Gguf {
  const first = parts[0]!
  if (parts.length === 1 && (first.number('split.count') ?? 1) <= 1) return first
  const tensors = parts.flatMap(({ tensors }) => [...tensors.values()])

  const inOrder = parts.every((part, index) => part.number('split.no') === index)
  const distinct = new Set(tensors.map(({ name }) => name)).size
  if (!inOrder || distinct !== tensors.length || distinct !== first.number('split.tensors.count')) {
    const message = `${first.path} and the files named like it are not the parts of one model.`
    throw new WhetstoneError('bad_model', message, 'Download all of its parts again.')
  }
  const marks = first.keys().filter((key) => key.startsWith('split.'))
  return first.edited(Object.fromEntries(marks.map((key) => [key, undefined])), tensors)
}

/** Joins the parts into one file, since the trainer memory-maps a single file. */
export function joinParts(parts: Gguf[], out: string, call: Partial<CallContext<Progress>> = {}): Promise<void> {
  return copyGguf(parts, out, joinHeaders(parts).metadata(), 'Joining the parts', call)
}
