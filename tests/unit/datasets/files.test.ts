import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { WhetstoneError } from '../../../src-main/contract/errors'
import { listColumns } from '../../../src-main/datasets/columns'
import { limits } from '../../../src-main/datasets/limits'
import { readerOf } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const read = readerOf(file)

const pairs = [
  ['Say "café", twice', 'café; café'],
  ['Two\nlines', '00000'],
]
const objects = pairs.map(([prompt, answer]) => ({ prompt, answer }))
const lines = objects.map((row) => JSON.stringify(row))

function csvOf(rows: string[][], separator = ',', lineEnd = '\n'): string {
  const cell = (text: string) =>
    /["\r\n]/.test(text) || text.includes(separator) ? `"${text.replaceAll('"', '""')}"` : text
  return [['prompt', 'answer'], ...rows].map((cells) => cells.map(cell).join(separator) + lineEnd).join('')
}
const csv = csvOf(pairs)

describe('the same rows, however they are saved', () => {
  test.each<[string, string | Buffer]>([
    ['commas.csv', csv],
    ['semicolons.csv', csvOf(pairs, ';')],
    ['tabs.csv', csvOf(pairs, '\t')],
    ['bars.txt', csvOf(pairs, '|')],
    ['declared.csv', `sep=;\n${csvOf(pairs, ';')}`],
    ['windows.csv', csv.replaceAll('\n', '\r\n')],
    ['old-mac.csv', csv.replaceAll('\n', '\r')],
    ['marked.csv', `\ufeff${csv}`],
    ['utf-16le.csv', Buffer.from(`\ufeff${csv}`, 'utf16le')],
    ['utf-16be.csv', Buffer.from(`\ufeff${csv}`, 'utf16le').swap16()],
    ['unmarked-utf-16.csv', Buffer.from(csv, 'utf16le')],
    ['titled.csv', `Exported on Monday,\n\n${csv}`],
    ['blank-rows.csv', `\n${csv},\n\n`],
    ['no-last-line-end.csv', csv.trimEnd()],
    ['spaced.csv', 'Prompt, ANSWER\n"Say ""café"", twice", "café; café"\n"Two\nlines", 00000'],
    ['indexed.csv', ',prompt,answer,\n0,"Say ""café"", twice",café; café,\n1,"Two\nlines",00000,'],
    ['array.json', JSON.stringify(objects)],
    ['indented.json', `\ufeff${JSON.stringify(objects, null, 2).replaceAll('\n', '\r\n')}`],
    ['row-a-line.json', `[\n${lines.join(',\n')}\n]`],
    ['wrapped.json', JSON.stringify({ version: 1, data: objects })],
    ['concatenated.jsonl', objects.map((row) => JSON.stringify(row, null, 2)).join('\n')],
    ['lines.jsonl', `${lines.join('\n')}\n`],
    ['appended.jsonl', lines.map((line) => `\ufeff${line}\r\n\r\n`).join('')],
    ['lines.json', lines.join('\n')],
    ['array.jsonl', JSON.stringify(objects)],
    ['latin.csv', Buffer.from(csv, 'latin1')],
    ['packed.jsonl', gzipSync(csv)],
    ['fenced.json', `\`\`\`json\n${JSON.stringify(objects, null, 2)}\n\`\`\`\n`],
    ['commented.json', `// Exported\n[\n// The first\n${lines.join(',\n')},\n]`],
    ['fenced.jsonl', `\`\`\`\n${lines.join('\n').replaceAll('}', ',}')}\n\`\`\``],
    ['fenced.csv', `\`\`\`csv\n${csv}\`\`\`\n`],
    ['padded.csv', csv.replace('00000', '00000\0\0')],
    ['no-extension', lines.join('\n')],
  ])('%s', async (name, content) => {
    expect(await read(name, content)).toEqual(pairs)
  })

  test('any text reads back from each format', async () => {
    const letter = fc.constantFrom(...'ab ,;\t|"\'\\\n{}[]:é語😀1')
    const text = fc.string({ unit: letter, maxLength: 12 }).filter((text) => text.trim() !== '')
    const property = fc.asyncProperty(fc.array(fc.tuple(text, text), { minLength: 1, maxLength: 5 }), async (rows) => {
      const records = rows.map(([prompt, answer]) => ({ prompt, answer }))
      for (const separator of ',;\t') expect(await read('any.csv', csvOf(rows, separator))).toEqual(rows)
      expect(await read('any.json', JSON.stringify(records, null, 1))).toEqual(rows)
      expect(await read('any.jsonl', records.map((row) => JSON.stringify(row)).join('\n'))).toEqual(rows)
    })
    await fc.assert(property, { seed: 1, numRuns: 60 })
  })

  test('rows and characters may span the chunks that a file is read in', async () => {
    const rows = Array.from({ length: 7 }, (_, index) => [`${index}`, '語"\\\n😀'.repeat(15_001)])
    const records = rows.map(([prompt, answer]) => ({ prompt, answer }))
    expect(await read('long.csv', csvOf(rows))).toEqual(rows)
    expect(await read('long.json', JSON.stringify(records))).toEqual(rows)
    expect(await read('long.txt', records.map((row) => JSON.stringify(row)).join('\n'))).toEqual(rows)
  })

  test('a number keeps its digits, and a blank is empty text', async () => {
    const rows = [
      '{"instruction": "Price?", "input": NaN, "output": 3.50}',
      '{"instruction": "Id?", "input": null, "output": 12345678901234567890}',
      '{"instruction": "NaN 1.0", "system": null, "output": 0}',
    ]
    expect(await read('numbers.jsonl', rows.join('\n'))).toEqual([
      ['Price?', '3.50'],
      ['Id?', '12345678901234567890'],
      ['NaN 1.0', '0'],
    ])
  })

  test('quotation marks in text that was never quoted are kept', async () => {
    expect(await read('inches.csv', 'prompt,answer\nA 5" nail?,Yes')).toEqual([['A 5" nail?', 'Yes']])
    expect(await read('speech.tsv', 'prompt\tanswer\n"Hi" she said\tYes')).toEqual([['"Hi" she said', 'Yes']])
  })
})

describe('a header', () => {
  const byNumber = { prompt: 1, answer: '2' }
  const rows = 'What is it?\tA saw.\nAnd this?\tA file.\n'
  const expected = [
    ['What is it?', 'A saw.'],
    ['And this?', 'A file.'],
  ]

  test.each(['', 'question\tanswer\n', 'Kunde\tAntwort\n'])(
    '%j is told from a row when mapping by number',
    async (header) => {
      expect(await read('numbered.tsv', header + rows, byNumber)).toEqual(expected)
    },
  )

  test('is listed with examples, a repeated name too', async () => {
    expect(
      (await listColumns({ path: file('columns.csv', '\ufefftext;text;note\na;b;\nc;d;e') })).columns,
    ).toMatchObject([
      { name: 'text', examples: ['a', 'c'] },
      { name: 'text', examples: ['b', 'd'] },
      { name: 'note', examples: ['e'] },
    ])
  })
})

describe('a bad row is rejected by its number, and the rest are read', () => {
  const deep = `{"prompt": ${'['.repeat(limits.nesting)}${']'.repeat(limits.nesting)}}`
  test.each([
    ['extra.csv', 'prompt,answer\na,b\nWell, then?,No\nc,d', 'It has 3 cells where the file has 2 columns'],
    ['short.csv', 'prompt,answer\na,b\nalone\nc,d', 'It has 1 cell where'],
    ['spilled.csv', 'prompt,answer,\na,b,\nWell, then?,No\nc,d,', 'It has 3 cells where'],
    ['undoubled.csv', 'prompt,answer\na,b\nx,"He said "no" twice"\nc,d', 'not doubled'],
    ['undoubled-lines.csv', 'prompt,answer\na,b\nx,"He said,\nto me, "no" twice"\nc,d', 'runs over 2 lines'],
    ['open.csv', 'prompt,answer\na,b\nx,"open\nc,d', 'is not closed'],
    ['open-before-quoted.csv', 'prompt,answer\na,b\nx,"open\nc,"d"', 'is not closed'],
    ['open.tsv', 'prompt\tanswer\na\tb\nx\t"open\n"c"\td', 'is not closed'],
    ['joined.csv', 'prompt,answer\na,b\nprompt,answer\nc,d', 'repeats the header'],
    ['broken.jsonl', '{"q":"a","a":"b"}\n{"q":"x\n{"q":"c","a":"d"}', 'not valid JSON'],
    ['broken.json', '[{"q":"a","a":"b"},{"q":x},{"q":"c","a":"d"}]', 'not valid JSON'],
    ['single.json', '[{"q":"a","a":"b"},"text",{"q":"c","a":"d"}]', 'single value'],
    ['deep.jsonl', `{"q":"a","a":"b"}\n${deep}\n{"q":"c","a":"d"}`, 'nested more than 64'],
  ])('%s', async (name, content, reason) => {
    expect(await read(name, content)).toEqual([['a', 'b'], expect.stringMatching(`^2: .*${reason}`), ['c', 'd']])
  })
})

describe('a file that cannot be trusted is refused with the cause and the next step', () => {
  const huge = 'x'.repeat(limits.rowCharacters + 600_000)
  test.each<[string, string, string, string | Buffer]>([
    ['empty.csv', 'empty_file', 'empty.csv is empty', ''],
    ['blank.jsonl', 'empty_file', 'is empty', '\ufeff \n\n'],
    ['header.csv', 'empty_file', 'has no rows', 'prompt,answer\n'],
    ['none.json', 'empty_file', 'has no rows', '[ ]'],
    ['twice.jsonl', 'unreadable_file', 'compressed twice', gzipSync(gzipSync(csv))],
    ['old.xls', 'unreadable_file', 'older Office file', Buffer.from('d0cf11e0', 'hex')],
    ['binary.csv', 'unreadable_file', 'not a text file', Buffer.of(1, 0, 0, 7, 9)],
    ['cut.json', 'bad_data', 'at row 2: the file ends', JSON.stringify(objects).slice(0, -9)],
    ['cut-between.json', 'bad_data', 'the file ends', `[${lines[0]},`],
    ['quote.json', 'bad_data', 'at row 1: a quotation mark', '[{"q":"5" nail","a":"b"},\n{"q":"c","a":"d"}]'],
    ['huge.jsonl', 'limit_exceeded', 'Row 2 of', `${lines[0]}\n{"q":"${huge}"}`],
    ['huge.json', 'limit_exceeded', 'Row 2 of', `[${lines[0]},{"q":"${huge}"}]`],
    ['huge.csv', 'limit_exceeded', 'Row 3 of', `prompt,answer\na,b\nc,${huge}`],
  ])('%s', async (name, code, message, content) => {
    const hint = expect.stringMatching(/\w+ \w+/)
    await expect(read(name, content)).rejects.toMatchObject({ code, message: expect.stringContaining(message), hint })
  })

  test('damage anywhere gives rows or a coded error', async () => {
    const whole = fc.constantFrom(csv, JSON.stringify(objects, null, 1), lines.join('\n'))
    const junk = fc.string({ unit: fc.constantFrom(...'",\n\r{}[]\\\0 ;'), maxLength: 3 })
    const property = fc.asyncProperty(whole, fc.nat(110), fc.nat(20), junk, async (text, at, lost, added) => {
      const result = await read('damaged', text.slice(0, at) + added + text.slice(at + lost)).catch((error) => error)
      if (!Array.isArray(result)) expect(result).toBeInstanceOf(WhetstoneError)
    })
    await fc.assert(property, { seed: 2, numRuns: 400 })
  })
})
