/** A GGUF model that `llama-gguf-split` has cut into files named `<name>-00001-of-00003.gguf` and so on. */
import { existsSync } from 'node:fs'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { readPieces } from '../../formats/files'
import { readGgufPart, writeGguf } from '../../formats/gguf'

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
export async function joinParts(paths: string[], out: string, { signal, report }: Partial<CallContext<Progress>> = {}) {
  const absent = paths.find((path) => !existsSync(path))
  if (absent) throw missingPart(absent)
  const parts = []
  for (const path of paths) parts.push(await readGgufPart(path))
  const first = parts[0]!
  const stored = parts.flatMap(({ path, tensors }) => [...tensors.values()].map((tensor) => ({ ...tensor, path })))

  const inOrder = parts.every((part, index) => part.number('split.no') === index)
  const distinct = new Set(stored.map(({ name }) => name)).size
  if (!inOrder || distinct !== stored.length || distinct !== first.number('split.tensors.count')) {
    const message = `${first.path} and the files named like it are not the parts of one model.`
    throw new WhetstoneError('bad_model', message, 'Download all of its parts again.')
  }

  const keys = first.keys().filter((key) => !key.startsWith('split.'))
  const tensors = stored.map((tensor, index) => ({
    ...tensor,
    async *data() {
      signal?.throwIfAborted()
      yield* readPieces(tensor.path, tensor.offset, tensor.bytes)
      report?.({ label: 'Joining the parts', done: index + 1, total: stored.length, unit: 'tensors' })
    },
  }))
  await writeGguf(out, Object.fromEntries(keys.map((key) => [key, first.value(key)!])), tensors)
}
