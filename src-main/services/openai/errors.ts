/** Errors in the shape, and with the statuses, that OpenAI's clients expect. */
import { isBadInput, toFailure } from '../../contract/errors'

export class ApiError extends Error {
  override readonly name = 'ApiError'

  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    /** The field of the request that is at fault. */
    readonly param: string | null = null,
  ) {
    super(message)
  }

  get body() {
    const { status, message, param, code } = this
    const type = status >= 500 ? 'server_error' : status === 429 ? 'rate_limit_error' : 'invalid_request_error'
    return { error: { message, type, param, code } }
  }
}

/** Quotes a name that a client gave, cut to a length that suits a message. */
export const quoted = (name: string) => JSON.stringify(name.length > 200 ? `${name.slice(0, 200)}…` : name)

export const invalidValue = (param: string, message: string) => new ApiError(400, 'invalid_value', message, param)

export const modelNotFound = (name: string, reason: string) =>
  new ApiError(404, 'model_not_found', `The model ${quoted(name)} is not served here. ${reason}`, 'model')

/** Converts anything thrown. A failure of Whetstone's own keeps its code. */
export function toApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error
  const failure = toFailure(error)
  // Other kinds of bad input, such as a missing model file, are the fault of the server's owner and not of the client.
  const isClients = failure.code === 'bad_request' || failure.code === 'unsupported_model'
  const status = isClients ? 400 : isBadInput(failure) || failure.code === 'internal' ? 500 : 503
  return new ApiError(status, failure.code, `${failure.message} ${failure.hint}`)
}
