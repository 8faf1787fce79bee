import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { tinyModel } from './models'

/** Twenty rows that the tiny model can learn from in a few steps. */
export function writeSums(folder: string, name = 'sums.csv'): string {
  const rows = Array.from({ length: 20 }, (_, index) => `What is ${index} and 1?,It is ${index + 1}.`)
  writeFileSync(join(folder, name), ['question,answer', ...rows, ''].join('\n'))
  return join(folder, name)
}

/** Four steps on the tiny model: 16 rows in batches of 4, with 4 more held out. */
export async function tinyRecipe(folder: string) {
  return {
    model: await tinyModel(),
    data: writeSums(folder),
    eval_fraction: 0.2,
    epochs: 1,
    batch_size: 4,
    rank: 4,
    learning_rate: 0.005,
    metrics: [] as string[],
    device: 'cpu',
    threads: 1,
  }
}

/** Changes that make a run last until it is stopped. */
export const endless = { epochs: 1000, batch_size: 1, learning_rate: 0.0001 }

function writeRows(path: string, rowOf: (number: number) => object): string {
  writeFileSync(path, Array.from({ length: 20 }, (_, number) => `${JSON.stringify(rowOf(number))}\n`).join(''))
  return path
}

/** The same twenty questions, each with a better and a worse reply. */
export function writePairs(folder: string): string {
  return writeRows(join(folder, 'pairs.jsonl'), (number) => ({
    prompt: `What is ${number} and 1?`,
    chosen: `It is ${number + 1}.`,
    rejected: 'Who knows',
  }))
}

export function writeLabelled(folder: string): string {
  return writeRows(join(folder, 'labelled.jsonl'), (number) => ({
    prompt: `What is ${number} and 1?`,
    completion: number % 2 ? `It is ${number + 1}.` : 'Who knows',
    label: number % 2 === 1,
  }))
}
