import type { RowField } from '../../contract/dataset'
import type { TaskColumns } from '../../contract/task'
import type { Cell, Reads } from './cell'
import { type Meaning, meaningOf } from './columns'
import type { Chosen } from './mapped'

/** The meanings of the columns that make a prompt, in the order in which the shapes join them. */
const PROMPT_MEANINGS: Meaning[] = ['messages', 'conversations', 'instruction', 'prompt', 'input', 'context']

/** Names the columns that the fields of a conversation came from, whether they were chosen or found by name. */
export function columnsRead(
  reads: Reads,
  chosen: Chosen,
  options: Cell[] | undefined,
  answer: Cell | undefined,
): TaskColumns {
  const taken = [...chosen.values(), options ?? []].flat()
  const byName = reads.columns.filter((cell) => reads.used.includes(cell) && !taken.includes(cell))
  const named = (meaning: Meaning) => byName.filter(({ column }) => meaningOf(column) === meaning)
  const cellsOf = (field: RowField, ...meanings: Meaning[]) => chosen.get(field) ?? meanings.flatMap(named)
  const found = Object.entries({
    prompt: cellsOf('prompt', ...PROMPT_MEANINGS),
    system: cellsOf('system', 'system'),
    history: cellsOf('history', 'history'),
    options: options ?? [],
    answer: chosen.get('answer') ?? (answer ? [answer] : []),
  }).filter(([, cells]) => cells.length > 0)
  return { prompt: [], ...Object.fromEntries(found.map(([field, cells]) => [field, cells.map(({ path }) => path)])) }
}
