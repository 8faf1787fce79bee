/** Granite 4.0 350M, untuned, calls a tool in its own syntax through `whetstone api`. */
import { expect, test } from 'vitest'
import { temporaryFolder } from '../support/app'
import { type Line, resultOf, startCli } from '../support/cli'

const parameters = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] }
const tools = [
  { type: 'function', function: { name: 'get_time', description: 'Gets the local time in a city.', parameters } },
  { type: 'function', function: { name: 'get_weather', description: 'Gets the weather in a city.', parameters } },
]

test('Granite calls the right tool, and answers from its result', async () => {
  using home = temporaryFolder()
  const { id } = await resultOf(home.path, 'model', 'add', 'ibm-granite/granite-4.0-350m', '--quant', 'q8_0')
  using server = startCli(home.path, ['api', id, '--port', '0', '--json'])
  const { url, key, models } = await server.line((line) => line.url)
  async function reply(messages: object[]): Promise<Line> {
    const response = await fetch(`${url}/chat/completions`, {
      method: 'POST',
      headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json' },
      body: JSON.stringify({ model: models[0], messages, tools, temperature: 0, max_tokens: 80, logprobs: true }),
    })
    const body = (await response.json()) as Line
    expect(body.error).toBeUndefined()
    return body.choices[0]
  }

  const question = { role: 'user', content: 'What is the weather like in Oslo?' }
  const { message, finish_reason, logprobs } = await reply([question])
  expect(finish_reason).toBe('tool_calls')
  expect(logprobs.content[0].token).toBe('<tool_call>')
  const [call] = message.tool_calls
  expect([call.function.name, JSON.parse(call.function.arguments)]).toEqual(['get_weather', { city: 'Oslo' }])

  const result = { role: 'tool', tool_call_id: call.id, content: '{"temperature_c": 17, "sky": "foggy"}' }
  expect(await reply([question, message, result])).toMatchObject({
    finish_reason: 'stop',
    message: { content: expect.stringMatching(/^(?=.*17).*fog/is) },
  })
})
