/** Decodes Parquet for the reader. Unlike the other workers, this is a worker thread and not a process. */
import { parentPort } from 'node:worker_threads'
import { handleRequest, type Request } from '../datasets/files/parquet-groups'

parentPort!.on(
  'message',
  (request: Request) => void handleRequest(request).then((reply) => parentPort!.postMessage(reply)),
)
// When one column is damaged, the Parquet library leaves the rejections of the other columns unhandled.
process.on('unhandledRejection', () => {})
