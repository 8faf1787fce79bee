import type { z } from 'zod'
import type { Calls } from '../../contract/channels'
import { MAX_WRONG_ROWS, type Results, type ScoredRow } from '../../contract/results'

type Filter = Omit<z.output<Calls['results.show']['input']>, 'run'>

/** The tools that a message's text calls, named as a confusion names them. */
function toolsIn(text: string): string {
  const names = new Set(Array.from(text.matchAll(/^(\S+?)\(.*\)$/gm), ([, name]) => name!))
  return [...names].sort().join(' + ') || '(no call)'
}

/** What a wrong row got wrong: for each mistake, the classes that it concerns and the confusion that it counts as. */
function mistakesOf(kind: Results['kind'], { answer, reply, fields }: ScoredRow) {
  if (fields)
    return fields.map(({ field, answer, reply }) => ({
      classes: [field],
      answer: `${field}: ${answer}`,
      reply: `${field}: ${reply}`,
    }))
  const [wanted, given] = kind === 'tool_calls' ? [toolsIn(answer), toolsIn(reply)] : [answer, reply]
  return [{ classes: [wanted, given], answer: wanted, reply: given }]
}

/** Narrows stored results, which hold every wrong row, to the first of the wrong rows that the filter asks for. */
export function narrowResults(results: Results, { confusion, label }: Filter): Results {
  const isAsked = ({ classes, answer, reply }: ReturnType<typeof mistakesOf>[number]) =>
    (label === undefined || classes.includes(label)) &&
    (confusion === undefined || (answer === confusion.answer && reply === confusion.reply))
  const isFiltered = confusion !== undefined || label !== undefined
  const wrong = isFiltered ? results.wrong.filter((row) => mistakesOf(results.kind, row).some(isAsked)) : results.wrong
  return { ...results, wrong: wrong.slice(0, MAX_WRONG_ROWS), wrong_rows: wrong.length }
}
