import { writeFileSync } from 'node:fs'
import { join } from 'node:path'

export const sumPrompt = (number: number) => `What is ${number} and 1?`

/** The tiny recipe's questions, of which only the first `answered` have an answer. */
export function writePartlyAnswered(folder: string, rows: number, answered: number): string {
  const path = join(folder, `partly-${rows}-${answered}.csv`)
  const lines = Array.from(
    { length: rows },
    (_, row) => `${sumPrompt(row)},${row < answered ? `It is ${row + 1}.` : ''}`,
  )
  writeFileSync(path, ['question,answer', ...lines, ''].join('\n'))
  return path
}

/** Overrides of the tiny recipe for a teacher that has learnt to answer "It is …" and stop. */
export const teacherRecipe = { epochs: 12, learning_rate: 0.02, rank: 8, eval_fraction: 0 }
