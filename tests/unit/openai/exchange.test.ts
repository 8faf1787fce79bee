/** Clients that misbehave at the level of the connection. */
import { once } from 'node:events'
import { createServer } from 'node:http'
import { type AddressInfo, connect } from 'node:net'
import { setImmediate } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { Exchange, MAX_UNREAD_BYTES } from '../../../src-main/services/openai/exchange'
import { eventually } from '../../support/cli'

/** Sends `count` requests down one connection, which reads nothing, and returns the server's side of each. */
async function pipeline(count: number) {
  const exchanges: Exchange[] = []
  const server = createServer((request, response) => exchanges.push(new Exchange(request, response)))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const client = connect((server.address() as AddressInfo).port, '127.0.0.1').on('error', () => {})
  onTestFinished(() => void (client.destroy(), server.close()))
  client.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n'.repeat(count))
  await eventually(() => expect(exchanges).toHaveLength(count))
  return { client, exchanges }
}

test('a client that stops reading is dropped, but not before it is far behind', async () => {
  const exchange = (await pipeline(1)).exchanges[0]!
  const text = 'a'.repeat(MAX_UNREAD_BYTES / 8)
  let sent = 0
  for (; !exchange.closed.aborted && sent < 100; sent++) {
    exchange.sendEvent({ text })
    await setImmediate()
  }
  expect(exchange.closed.aborted).toBe(true)
  expect(sent).toBeGreaterThan(8)
})

test('hanging up closes every request that was pipelined', async () => {
  const { client, exchanges } = await pipeline(3)
  client.destroy()
  await eventually(() => expect(exchanges.map(({ closed }) => closed.aborted)).toEqual([true, true, true]))
})
