import { readdirSync, readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import ts from 'typescript'
import { expect, test } from 'vitest'
import { screenFailure, screenText } from '../../../src-main/contract/screen-text'

const onScreen = (hint: string) => screenFailure({ code: 'bad_request', message: 'It failed.', hint }).hint
const COMMAND_LINE = /(^|[ (`])--[a-z]|`whetstone\b/

/** The text of each string in a source file, with X for each value that is put into it. */
function stringsIn(path: string): string[] {
  const source = readFileSync(path, 'utf8')
  if (!/--[a-z]|`whetstone/.test(source)) return []
  const found: string[] = []
  function visit(node: ts.Node): void {
    if (ts.isStringLiteralLike(node)) found.push(node.text)
    if (ts.isTemplateExpression(node))
      found.push([node.head, ...node.templateSpans.map(({ literal }) => literal)].map(({ text }) => text).join('X'))
    node.forEachChild(visit)
  }
  visit(ts.createSourceFile(path, source, ts.ScriptTarget.Latest))
  return found
}

test.each([
  ['Start from an earlier time, with `--start`.', 'Start from an earlier time.'],
  ['Choose another name, or pass --overwrite to replace it.', 'Choose another name.'],
  ['See the runs with `whetstone runs list`.', 'Your runs are on the Runs page.'],
  ['Mend the rows. To see why, pass `--rejected`.', 'Mend the rows.'],
  ['Pass `--yes`.', 'Change that, and try again.'],
  ['Raise `eval_fraction`.', 'Raise held-out share.'],
  ['Rename the column "a --b `rank`".', 'Rename the column "a --b `rank`".'],
])('%s', (hint, shown) => {
  expect(onScreen(hint)).toBe(shown)
})

test('no sentence of the services reaches a screen with a flag or a command in it', () => {
  const root = resolve(import.meta.dirname, '../../../src-main')
  const sentences = readdirSync(root, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.ts') && !name.startsWith('hosts'))
    .flatMap((name) => stringsIn(join(root, name)))
    .filter((text) => /^[A-Z].* .*\.$/.test(text) && COMMAND_LINE.test(text))
  expect(sentences.length).toBeGreaterThan(10)
  expect(sentences.map(onScreen).filter((text) => COMMAND_LINE.test(text))).toEqual([])
  // A warning is shown by `screenText`, which leaves bare flags alone, since those may be another program's.
  expect(sentences.map(screenText).filter((text) => /`(--|whetstone\b)/.test(text))).toEqual([])
})
