import { type Message, type TaskRow, trainedReplies } from '../../contract/dataset'
import { isObject, type Json } from '../../formats/json'
import { RowProblem } from '../../formats/row-problem'
import type { Cells } from '../files/format'
import { type Cell, takeKey } from './cell'
import { asText, findCell, meaningOf, plainName, textOf } from './columns'
import type { Shape } from './conversation'
import { pairs } from './pairs'
import { promptOf } from './turns'

/** Columns that only a built-in environment reads. */
const TASK_COLUMNS = ['calls', 'check', 'hiddentests']
/** The columns that may stand beside a text prompt in a file that is detected as tasks. */
const OPTIONAL = /^(system|hint|criteria|calls|check|task|variation|images?|pictures?|photos?)$/
/** The meanings of the columns that make up the prompt and answer. Other columns are passed on to the environment. */
const IN_PROMPT = /^(prompt|instruction|input|context|history|system|messages|conversations|answer)$/

/** Extracts the final answer. A worked solution in GSM8K's style ends with `#### ` and the result. */
const resultOf = (answer: string) => answer.split('####').at(-1)!.trim()

/** Splits a conversation into a prompt and its final reply, which serves as the reference answer. */
function splitLastReply(messages: Message[]): [Message[], string | undefined] {
  const last = trainedReplies(messages).at(-1)
  return last === messages.length - 1 ? [messages.slice(0, last), messages[last]!.content] : [messages, undefined]
}

/** Returns the prompt of a task's conversation, with any system prompt that the row has, and its reference answer. */
function splitTask(messages: Message[], cells: Cell[]): [Message[], string | undefined] {
  const [prompt, reply] = splitLastReply(messages)
  if (!prompt.some(({ role, content }) => role === 'user' && content.trim() !== '')) {
    throw new RowProblem('Its prompt has no message from a user.')
  }
  const system = prompt[0]!.role === 'system' ? '' : textOf(findCell(cells, 'system'))
  return [system.trim() === '' ? prompt : [{ role: 'system', content: system }, ...prompt], reply]
}

/** Reads only the prompt of a row. In a pair of whole conversations, that is the messages that they start with. */
export const promptOnly: Shape = (cells) => {
  const given = promptOf(cells)
  const pair = given ? undefined : pairs(cells)
  const messages = pair && 'chosen' in pair ? pair.prompt : given
  return messages && { task: { prompt: splitTask(messages, cells)[0] } }
}

/** Reads a task's answer. verl's datasets keep it in `reward_model.ground_truth`. */
function answerIn(cells: Cell[]): string | undefined {
  const cell = findCell(cells, 'answer')
  if (cell) return textOf(cell)
  const reward = cells.find(({ column }) => column === 'reward_model')
  if (!reward || !isObject(reward.peek)) return undefined
  return asText(takeKey(reward.reads.keysOf(reward, reward.peek), 'ground_truth')?.value, 'Its ground truth')
}

/**
 * Returns the shape that reads any row with a prompt as a task. The other columns are passed on to the environment,
 * and count as used if they are among `columns`, which are those that it reads.
 */
export const anyTask =
  (columns: string[]): Shape =>
  (cells) => {
    const given = promptOf(cells)
    if (!given) return undefined
    const [prompt, reply] = splitTask(given, cells)
    const answer = resultOf(answerIn(cells) ?? reply ?? '')
    const others = cells.filter(({ column }) => !IN_PROMPT.test(meaningOf(column) ?? ''))
    // The rollouts read a hint, whatever the environment.
    for (const cell of others) if (['hint', ...columns].map(plainName).includes(plainName(cell.column))) cell.use()
    const task: TaskRow = { prompt, ...(answer !== '' && { answer }) }
    return { task: { ...task, ...Object.fromEntries(others.map(({ column, peek }) => [column, peek])) } }
  }

/**
 * Whether a row has a list or an object in one of `TASK_COLUMNS`, which marks it as a task. A row that is a whole
 * conversation never counts.
 */
export function hasTaskColumns(cells: Cells): boolean {
  const isNested = (value: Json) => typeof value === 'object' && value !== null
  if (findCell(cells, 'messages', 'conversations')) return false
  return cells.some(({ column, value }) => TASK_COLUMNS.includes(plainName(column)) && isNested(value))
}

/**
 * Whether a row is `{prompt: [messages], answer?}`, or a text prompt with no answer. A text prompt beside an unknown
 * column does not count, since that column may hold the answer.
 */
export function looksLikeTask(cells: Cells): boolean {
  const prompt = findCell(cells, 'prompt')
  if (!prompt) return false
  if (!Array.isArray(prompt.value))
    return cells.every((cell) => cell === prompt || OPTIONAL.test(plainName(cell.column)))
  const answer = findCell(cells, 'answer')
  return !answer || plainName(answer.column) === 'answer'
}
