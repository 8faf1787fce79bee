import type { IncomingMessage, ServerResponse } from 'node:http'
import { type ErrorCode, toFailure, WhetstoneError } from '../../contract/errors'

export class HttpError extends WhetstoneError {
  constructor(
    readonly status: number,
    code: ErrorCode,
    message: string,
    hint: string,
  ) {
    super(code, message, hint)
  }
}

export function statusOf(error: unknown): number {
  return error instanceof HttpError ? error.status : 500
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
}

/** Sends an error as plain text to a browser that navigated here, and otherwise as `{ error }`, like the CLI's JSON. */
export function sendFailure(request: IncomingMessage, response: ServerResponse, error: unknown): void {
  if (response.headersSent) return void response.destroy()
  const failure = toFailure(error)
  // Close the connection instead of reading the rest of a rejected upload.
  if (!request.complete) response.setHeader('connection', 'close')
  if (!request.headers.accept?.includes('text/html')) return sendJson(response, statusOf(error), { error: failure })
  response.writeHead(statusOf(error), { 'content-type': 'text/plain; charset=utf-8' })
  response.end(`${failure.message}\n\n${failure.hint}\n`)
}
