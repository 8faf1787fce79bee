import { type Message, type TaskRow, trainedReplies } from '../../contract/dataset'
import { isObject, type Json } from '../../formats/json'
import { RowProblem } from '../../formats/row-problem'
import type { Cells } from '../files/format'
import { asText, findCell, meaningOf, plainName, textOf } from './columns'
import type { Shape } from './conversation'
import { promptOf } from './turns'

/** Columns that only a built-in environment reads. */
const TASK_COLUMNS = ['calls', 'check', 'hiddentests']
const OPTIONAL = /^(system|hint|criteria|calls|check|task|variation)$/
const IN_PROMPT = /^(prompt|instruction|input|context|history|system|messages|conversations|answer)$/

/** A worked solution ends with `#### ` and its result. */
const resultOf = (answer: string) => answer.split('####').at(-1)!.trim()

/** A conversation's last reply is the answer to all that comes before it. */
function withoutReply(messages: Message[]): [Message[], string | undefined] {
  const last = trainedReplies(messages).at(-1)
  return last === messages.length - 1 ? [messages.slice(0, last), messages[last]!.content] : [messages, undefined]
}

/** Any row that has a prompt. */
export const anyTask: Shape = (cells) => {
  const given = promptOf(cells)
  if (!given) return undefined
  const [prompt, reply] = withoutReply(given)
  if (!prompt.some(({ role, content }) => role === 'user' && content.trim() !== '')) {
    throw new RowProblem('Its prompt has no message from a user.')
  }
  const system = textOf(findCell(cells, 'system'))
  if (system.trim() !== '' && prompt[0]!.role !== 'system') prompt.unshift({ role: 'system', content: system })

  const cell = findCell(cells, 'answer')
  // verl keeps it under `reward_model`.
  const judge = cells.find(({ column }) => column === 'reward_model')?.value
  const answer = resultOf(
    cell ? textOf(cell) : isObject(judge) ? asText(judge.ground_truth, 'Its ground truth') : (reply ?? ''),
  )
  const others = cells.filter(({ column }) => !IN_PROMPT.test(meaningOf(column) ?? ''))
  const task: TaskRow = { prompt, ...(answer !== '' && { answer }) }
  return { task: { ...task, ...Object.fromEntries(others.map(({ column, value }) => [column, value])) } }
}

/** A list or an object in one of these is there for an environment, unless the row is a whole conversation. */
export function hasTaskColumns(cells: Cells): boolean {
  const isNested = (value: Json) => typeof value === 'object' && value !== null
  if (findCell(cells, 'messages', 'conversations')) return false
  return cells.some(({ column, value }) => TASK_COLUMNS.includes(plainName(column)) && isNested(value))
}

/** `{prompt: [messages], answer?}`, or a prompt alone. Text beside an unknown column may have its answer there. */
export function looksLikeTask(cells: Cells): boolean {
  const prompt = findCell(cells, 'prompt')
  if (!prompt) return false
  if (!Array.isArray(prompt.value))
    return cells.every((cell) => cell === prompt || OPTIONAL.test(plainName(cell.column)))
  const answer = findCell(cells, 'answer')
  return !answer || plainName(answer.column) === 'answer'
}
