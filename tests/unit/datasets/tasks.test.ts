import { expect, test } from 'vitest'
import { inspect } from '../../../src-main/datasets/inspect'
import { readTasks } from '../../../src-main/datasets/tasks'
import { ask } from '../../support/agents'
import { jsonLines } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const tasksIn = async (name: string, content: string, map?: object) =>
  (await readTasks({ path: file(name, content), map }, undefined, { eval_fraction: 0, seed: 0 })).tasks.map(
    ({ task }) => task,
  )

test('any row with a prompt serves as a task, with its other columns, and its answer follows ####', async () => {
  expect(await tasksIn('a.csv', 'Question,Answer,hint\nWhy?,"2 + 2\n#### 4",Add\nHow?,,\n')).toEqual([
    ask('Why?', { answer: '4', hint: 'Add' }),
    ask('How?', { hint: '' }),
  ])
  expect(await tasksIn('b.csv', 'x,y,z\nWhy?,4,k\n', { prompt: 'x', answer: 'y' })).toEqual([
    ask('Why?', { answer: '4', z: 'k' }),
  ])
  const rows = [
    { messages: [...ask('Why?').prompt, { role: 'assistant', content: '4' }] },
    { ...ask('Why?'), answer: 4, level: [1] },
  ]
  expect(await tasksIn('c.jsonl', jsonLines(rows))).toEqual([
    ask('Why?', { answer: '4' }),
    ask('Why?', { answer: '4', level: [1] }),
  ])
})

test.each([
  [{ question: 'Why?', answer: '4' }, 'chat'],
  [ask('Why?', { answer: '4' }), 'tasks'],
  [{ prompt: 'Why?' }, 'tasks'],
  [{ prompt: 'Why?', answer: '4', calls: [] }, 'tasks'],
])('%j is %s', async (row, kind) => {
  expect(await inspect({ path: file('d.jsonl', jsonLines([row])) })).toMatchObject({ kind, usable: 1 })
})

test('a row that lacks its answer does not turn a file of answers into tasks, nor does a column of words', async () => {
  const rows = [{ prompt: 'Why?' }, { prompt: 'How?', answer: 'So', check: 'done' }]
  expect(await inspect({ path: file('f.jsonl', jsonLines(rows)) })).toMatchObject({
    kind: 'chat',
    rejected: [{ row: 1 }],
  })
})

test('a prompt beside an unknown column is asked about, and is a task once it is chosen alone', async () => {
  const path = file('e.csv', 'question,best\nWhy?,4\n')
  await expect(inspect({ path })).rejects.toMatchObject({ code: 'bad_data' })
  expect(await inspect({ path, map: { prompt: 'question' } })).toMatchObject({ kind: 'tasks' })
})
