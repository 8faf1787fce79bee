import { writeFileSync } from 'node:fs'
import { join } from 'node:path'

const COLOURS = { red: 'warm', orange: 'warm', blue: 'cool', green: 'cool', grey: 'dull' }

/** Rows whose label follows from their last word, apart from each `noise`th, which has another. */
export function writeColours(folder: string, name: string, rows: number, { first = 0, noise = Infinity } = {}) {
  const entries = Object.entries(COLOURS)
  const lines = Array.from({ length: rows }, (_, index) => {
    const label = entries[(index + ((index + 1) % noise === 0 ? 2 : 0)) % entries.length]![1]
    return `Box ${first + index} is ${entries[index % entries.length]![0]},${label}`
  })
  writeFileSync(join(folder, name), ['question,answer', ...lines, ''].join('\n'))
  return join(folder, name)
}

/** Changes to the tiny recipe, with which it learns those labels and is scored by the default metrics. */
export const colourRecipe = (folder: string) => ({
  data: writeColours(folder, 'colours.csv', 60),
  eval_data: writeColours(folder, 'held-out.csv', 20, { first: 100, noise: 7 }),
  metrics: null,
  epochs: 6,
  learning_rate: 0.01,
})

export function writeModule(folder: string, name: string, source: string): string {
  writeFileSync(join(folder, name), source)
  return join(folder, name)
}
