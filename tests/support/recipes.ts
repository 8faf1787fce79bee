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
    device: 'cpu',
    threads: 1,
  }
}

/** Changes that make a run last until it is stopped. */
export const endless = { epochs: 1000, batch_size: 1, learning_rate: 0.0001 }
