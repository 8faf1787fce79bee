/** Judges by their names which of a folder's or a repository's mmproj files go with a model. */
import { basename } from 'node:path'
import { nameOfGguf } from '../models/convert/parts'
import { hasTag } from './choose-gguf'

export const isMmprojFile = (path: string) => /mmproj.*\.gguf$/i.test(basename(path))

/** Words that tell the files of one model apart, or that a converter writes when it knows no name. */
const NOT_A_NAME = /^(mmproj|ggml|gguf|model|ud|i1|(b?f|fp)(16|32)|[it]?q\d\w*|mxfp4\w*)$/

/** What is left of a name without its quantization: `gemma34bit` of `mmproj-gemma-3-4b-it-f16.gguf`. */
export function familyName(path: string): string {
  const name = nameOfGguf(basename(path)).toLowerCase()
  // An underscore parts words too, except inside a quantization's name.
  const words = name.replace(/(?<=^|[-._ ])[it]?q\d(_([01ksml]|x{1,2}[sl]|nl))+/g, '').split(/[-._ ]+/)
  return words.filter((word) => !NOT_A_NAME.test(word)).join('')
}

/** The encoder runs once for each picture, so precision matters more than size. */
const PRECISIONS = ['f16', 'bf16', 'f32', 'q8_0']

function byPrecision(paths: string[]): string[] {
  const rank = (path: string) => PRECISIONS.findIndex((tag) => hasTag(basename(path), tag)) >>> 0
  return paths.toSorted((one, other) => rank(one) - rank(other) || one.localeCompare(other))
}

/** Sorts the mmproj files among `paths` by whether they bear the model's name, no name or another's. Best first. */
export function sortMmprojs(model: string, paths: string[]): Record<'named' | 'unnamed' | 'others', string[]> {
  const all = byPrecision(paths.filter(isMmprojFile))
  const name = familyName(model)
  return {
    named: all.filter((path) => name !== '' && familyName(path) === name),
    unnamed: all.filter((path) => familyName(path) === ''),
    others: all.filter((path) => ![name, ''].includes(familyName(path))),
  }
}
