/** A thread of the reader, and no process of its own. */
import { parentPort } from 'node:worker_threads'
import { answer, type Request } from '../datasets/files/parquet-groups'

parentPort!.on('message', (request: Request) => void answer(request).then((reply) => parentPort!.postMessage(reply)))
// When one column is damaged, the library leaves the failures of the others unheard.
process.on('unhandledRejection', () => {})
