import { writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { parseRecipe } from '../../../../src-main/contract/recipe-rules'
import { readRecipe } from '../../../../src-main/hosts/cli/recipe-file'
import { temporaryFolder } from '../../../support/app'

const folder = temporaryFolder()
afterAll(() => folder[Symbol.dispose]())

function read(content: string | Buffer, ...settings: [string, string][]) {
  writeFileSync(join(folder.path, 'recipe.yaml'), content)
  return readRecipe(join(folder.path, 'recipe.yaml'), settings)
}

const text = 'model: owner/name\ndata: café.csv\nlearning_rate: 5e-4\n'

test.each([
  ['UTF-8', text],
  ['a byte-order mark and CRLF', `\ufeff${text.replaceAll('\n', '\r\n')}`],
  ['CR alone', text.replaceAll('\n', '\r')],
  ['UTF-16 LE', Buffer.from(`\ufeff${text}`, 'utf16le')],
  ['UTF-16 BE', Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
  ['a fence and a space that does not break', `\`\`\`yaml\n${text.replace(' ', '\u00a0')}\`\`\`\n`],
  ['Windows-1252', Buffer.from(text, 'latin1')],
])('a recipe saved with %s reads the same, with paths relative to it', async (_, content) => {
  expect(await read(content)).toEqual({ model: 'owner/name', data: join(folder.path, 'café.csv'), learning_rate: 5e-4 })
})

test('characters specific to Windows-1252 are kept, and a number may be in quotes', async () => {
  const fields = await read(Buffer.from(`${text}system: \x805\x92s\nepochs: "3"\nsheet: "2"`, 'latin1'))
  expect(parseRecipe(fields)).toMatchObject({ system: '€5’s', epochs: 3, sheet: '2' })
})

test('a model name is read as a path when it looks like one or the file exists', async () => {
  writeFileSync(join(folder.path, 'here'), '')
  expect((await read('model: here')).model).toBe(join(folder.path, 'here'))
  expect((await read('model: absent.gguf')).model).toBe(join(folder.path, 'absent.gguf'))
  expect((await read('model: ~/a.gguf')).model).toBe(join(homedir(), 'a.gguf'))
  expect((await read('model: owner/name/a.gguf')).model).toBe('owner/name/a.gguf')
})

test('--set is read as YAML, wins over the file, and keeps names and paths as typed', async () => {
  const settings = { rank: '8', data: 'notes #2.csv', model: '12e45678', eval_data: 'null', 'map.answer': '2' }
  expect(await read(`${text}rank: 4\neval_data: a.csv\nmap: {prompt: Q}`, ...Object.entries(settings))).toEqual({
    model: '12e45678',
    data: resolve('notes #2.csv'),
    eval_data: null,
    learning_rate: 5e-4,
    rank: 8,
    map: { prompt: 'Q', answer: 2 },
  })
})

test.each([
  ['', 'empty_file', /is empty/],
  ['- a list', 'bad_recipe', /not a recipe/],
  ['rank: 4\nrank: 8', 'bad_recipe', /unique at line 2/],
  ['map:\n\tprompt: Q', 'bad_recipe', /Tabs.*line 2/],
  ['rank: !!js/function 4', 'bad_recipe', /tag/],
  ...['[', '{a: ', '- ', '? ', 'a: '].map((open) => [open.repeat(15_000), 'limit_exceeded', /16 levels/] as const),
  ['#'.repeat(70_000), 'limit_exceeded', /64 kB/],
])('bad recipe %# is refused with its cause', async (content, code, message) => {
  await expect(read(content)).rejects.toMatchObject({ code, message: expect.stringMatching(message) })
})
