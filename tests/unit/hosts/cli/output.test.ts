import fc from 'fast-check'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { Output } from '../../../../src-main/hosts/cli/output'

function open(json: boolean, terminal = {}) {
  const printed = { out: '', err: '' }
  const stdout = { write: (text: string) => (printed.out += text) }
  const stderr = { write: (text: string) => (printed.err += text), ...terminal }
  return { printed, output: new Output(json, stdout, stderr) }
}

beforeEach(() => void vi.useFakeTimers().stubEnv('TERM', 'xterm'))
afterEach(() => void vi.useRealTimers().unstubAllEnvs())

test('no text puts a control character on the terminal, and JSON still carries it exactly', () => {
  const unit = fc.constantFrom('\x1b[2J', '\x07', '\r', '\r\n', '\b', '\x7f', '\x9b', '\u202e', '\\', '"', 'é', ' ')
  const property = fc.property(fc.string({ unit }), fc.boolean(), (text, json) => {
    const { printed, output } = open(json)
    output.result({ text }, () => text)
    output.note(text)
    output.status({ label: text, detail: text, share: 0, secondsLeft: 1 })
    expect((printed.out + printed.err).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u)
    if (json) expect(JSON.parse(printed.out)).toEqual({ text })
  })
  fc.assert(property, { seed: 1 })
})

test('a terminal gets a bar that fits, with the time left at the speed since the stage began', () => {
  const { printed, output } = open(false, { isTTY: true, columns: 70 })
  const download = {
    label: 'Downloading a file that has a very long name',
    total: 100 * 2 ** 20,
    unit: 'bytes',
  } as const
  output.progress({ ...download, done: 40 * 2 ** 20 })
  vi.advanceTimersByTime(2000)
  output.progress({ ...download, done: 50 * 2 ** 20 })
  const line = printed.err.split('\r').at(-1)!.replace('\x1b[K', '')
  expect(line).toMatch(/^Downloading.*… █{10}░{10} 50 MB of 100 MB, 10 s left$/)
  expect(line.length).toBeLessThan(70)

  output.result({}, () => 'Done.')
  expect(printed).toEqual({ out: 'Done.\n', err: expect.stringContaining('left\x1b[K\r\x1b[K') })
})

test('a log gets a line for each stage, and not one for each update', () => {
  const { printed, output } = open(false)
  for (const label of ['Reading', 'Scoring']) {
    for (let done = 0; done < 100; done++) output.progress({ label, done, total: 1200, unit: 'rows' })
  }
  expect(printed.err).toBe('Reading: 0 of 1,200 rows\nScoring: 0 of 1,200 rows\n')
})

test.each([0, 10])('scoring that comes round again, after reporting %i rows, is timed afresh', (lastSeen) => {
  const { printed, output } = open(false, { isTTY: true })
  const scoring = { label: 'Scoring', total: 10, unit: 'rows' } as const
  for (const done of [0, lastSeen]) output.progress({ ...scoring, done })
  if (lastSeen === 0) output.status({ label: 'Training', share: 0, detail: '', secondsLeft: null })
  vi.advanceTimersByTime(600_000)
  output.progress({ ...scoring, done: 0 })
  vi.advanceTimersByTime(2000)
  output.progress({ ...scoring, done: 2 })
  expect(printed.err.split('\r').at(-1)).toContain('2 of 10 rows, 8 s left')
})
