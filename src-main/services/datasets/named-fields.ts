import type { ColumnField, Columns } from '../../contract/dataset'
import { isUsualPictureColumn } from '../../datasets/pictures/references'
import { type Meaning, meaningOf, plainName } from '../../datasets/shapes/columns'
import { optionColumns, OPTIONS_LIST } from '../../datasets/shapes/options'

/** The meanings that fill each field. The field takes one column for each of them, in this order. */
const meanings: Partial<Record<ColumnField, Meaning[]>> = {
  system: ['system'],
  prompt: ['instruction', 'context', 'prompt', 'input'],
  answer: ['answer'],
  chosen: ['chosen'],
  rejected: ['rejected'],
  label: ['label'],
  text: ['text'],
  history: ['history'],
}

/** The numbers of the columns that each field would be read from, going by their names alone. */
export function fieldsByName(columns: Columns['columns']): Partial<Record<ColumnField, number[]>> {
  const numbered = columns.map(({ name }, index) => ({ column: name, number: index + 1 }))
  const list = numbered.find(({ column }) => OPTIONS_LIST.test(plainName(column)))
  const options = list ? [list] : (optionColumns(numbered) ?? [])
  // Among options, a column called A is not the answer.
  const rest = numbered.filter((each) => !options.includes(each))
  const withMeaning = (meaning: Meaning) => rest.find(({ column }) => meaningOf(column) === meaning) ?? []
  const named = Object.entries(meanings).map(([field, wanted]) => [field, wanted.flatMap(withMeaning)] as const)
  const pictures = rest.filter(({ column }) => isUsualPictureColumn(column)).slice(0, 1)
  const found = [...named, ['options', options] as const, ['image', pictures] as const].filter(
    ([, each]) => each.length > 0,
  )
  return Object.fromEntries(found.map(([field, each]) => [field, each.map(({ number }) => number)]))
}
