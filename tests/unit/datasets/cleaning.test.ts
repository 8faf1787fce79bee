import { expect, test } from 'vitest'
import { Cleaning } from '../../../src-main/contract/dataset'
import { clean, withSystemPrompt } from '../../../src-main/datasets/cleaning'
import { FirstSeen } from '../../../src-main/datasets/first-seen'

const cleaned = (text: string) => clean({ text }, Cleaning.options, []).text

test.each([
  ['Yes.\n\nOn Mon, 3 Jun 2024 at 10:02, A <a@example.com>\nwrote:\n> Is it?', 'Yes.'],
  ['Ja.\n\nAm 03.06.2024 um 10:02 schrieb A B:\n> Ist es?', 'Ja.'],
  ['Yes.\n\n-----Original Message-----\nIs it?', 'Yes.'],
  ['Yes.\n\nFrom: A\nSent: Monday\nIs it?', 'Yes.'],
  ['Yes.\n-- \nThe desk', 'Yes.'],
  ['Yes.\n\nKind regards,\nThe desk\nExample Ltd.\n\nSent from my phone', 'Yes.'],
  ['Write to jo.é+x@mail.example.co.uk.', 'Write to [email].'],
  ['Call +44 20 7946 0958, (202) 555-0143 or 020 7946 0958.', 'Call [phone], [phone] or [phone].'],
  ['Call +12025550143 or 202.555.0143', 'Call [phone] or [phone]'],
  [
    'Call (202) 555 0143, 202 555 0143, 07700900123 or Tel.030 1234567',
    'Call [phone], [phone], [phone] or Tel.[phone]',
  ],
  ['请联系bob@example.com谢谢', '请联系[email]谢谢'],
  ['On Monday we sent 2.\nOn 3 Jun, A <a@example.com> wrote:\n> Is it?', 'On Monday we sent 2.'],
  ['Yes.\r\n\r\nThanks!\r\nBob', 'Yes.'],
])('%j becomes %j', (text, wanted) => expect(cleaned(text)).toBe(wanted))

test.each([
  '> Is it?\nYes.\n',
  'Hi,\nThanks\nCould you send it again?',
  'On 3 June I wrote: a list.\n\n---\nMore.',
  'Order 1234567890 of 03.06.2024 10:02 cost 1,234,567.89, or +5 000.',
  'See 192.168.100.1234, 2024-06-03, @handle and 0.123456789.',
  'A letter.\nOn 3 May 1890 he wrote:\nDear all.',
  'Run this:\n>>> print(1)',
  'Rank:\nGood\nBetter\nBest\nPick the last one',
  'Clone git@example.com:a/b.git for logo@2x.png, and pay DE89 3704 0044 0532 0130 00 by +1.23456789012',
])('%j stays', (text) => expect(cleaned(text)).toBe(text))

test('no text takes the cleaning long enough to time the test out', () => {
  for (const unit of ['a', 'a@', 'a.', '0 ', '+1', 'On 1\n', '- ', 'Thanks\n'])
    expect(cleaned(`x\n${unit.repeat(300_000)}@ x?`)).toMatch(/^x/)
})

test('an address is hidden in a call too, and a message that is only a quotation is refused', () => {
  const call = { function: { name: 'send', arguments: { to: ['a@example.com'] } } }
  const row = {
    messages: [
      { role: 'user' as const, content: '> q' },
      { role: 'assistant' as const, content: '', tool_calls: [call] },
    ],
  }
  expect(clean(row, ['emails'], []).messages[1].tool_calls[0].function.arguments).toEqual({ to: ['[email]'] })
  expect(() => clean(row, ['quotes'], [])).toThrow('nothing but quoted mail')
})

test('a system prompt opens the prompt of a pair once, and gives way to a row’s own', () => {
  const say = (role: 'user' | 'assistant' | 'system', content: string) => ({ role, content })
  const pair = { prompt: [say('user', 'q')], chosen: [say('assistant', 'a')], rejected: [say('assistant', 'b')] }
  const instructed = { ...pair, prompt: [say('system', 's'), ...pair.prompt] }
  expect([withSystemPrompt(pair, 's'), withSystemPrompt(instructed, 'other')]).toEqual([instructed, instructed])
})

test('fingerprints are remembered as the table grows', () => {
  const seen = new FirstSeen()
  const keys = Array.from({ length: 5000 }, (_, index) => index * (2 ** 33 + 7))
  expect(keys.map((key, index) => seen.add(key, index + 1)).filter(Boolean)).toEqual([])
  expect(keys.map((key) => seen.add(key, 9))).toEqual(keys.map((_, index) => index + 1))
})
