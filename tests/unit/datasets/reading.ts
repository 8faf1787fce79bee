import { fileURLToPath } from 'node:url'
import type { ColumnMap } from '../../../src-main/contract/dataset'
import { readRows } from '../../../src-main/datasets/rows'
import { RowProblem } from '../../../src-main/formats/row-problem'
import type { scratchFiles } from './scratch'

/**
 * Returns a function that saves a file and reads its rows. A usable row gives the texts of its messages, and a rejected
 * row gives `<number>: <reason>`.
 */
export function readerOf(file: ReturnType<typeof scratchFiles>) {
  return async (name: string, content: string | Uint8Array, map?: ColumnMap): Promise<(string[] | string)[]> => {
    const rows = []
    for await (const { place, value: chat } of readRows({ path: file(name, content), map })) {
      rows.push(
        chat instanceof RowProblem
          ? `${place.row}: ${chat.message}`
          : (chat.task?.prompt ?? chat.messages).map(({ content }) => content),
      )
    }
    return rows
  }
}

export function jsonLines(rows: unknown[]): string {
  return rows.map((row) => `${JSON.stringify(row)}\n`).join('')
}

/** The path of one of the small inputs that are easy to misread. */
export const faultFile = (name: string) => fileURLToPath(new URL(`../../fixtures/faults/${name}`, import.meta.url))
