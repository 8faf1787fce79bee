/** TensorFlow.js's core with its gradients, which its entry point for Node leaves out. The build bundles both. */
import '@tensorflow/tfjs-core/dist/register_all_gradients.js'
import { env } from '@tensorflow/tfjs-core/dist/index.js'

export * from '@tensorflow/tfjs-core/dist/index.js'

// It would print advice to install tfjs-node.
env().set('PROD', true)
