import { basename } from 'node:path'
import { WhetstoneError } from '../../contract/errors'

/** A file is read twice, and its predictions would be beside the wrong rows if it had changed in between. */
export function changedFile(path: string): WhetstoneError {
  const message = `${basename(path)} changed while its rows were being predicted.`
  return new WhetstoneError('bad_data', message, 'Wait until nothing is writing to it, then try again.')
}
