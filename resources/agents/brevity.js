/** The smallest environment: one turn, rewarded for a whole answer of about fifteen words. */
export default function () {
  return {
    async reset(task) {
      return { messages: task.prompt }
    },
    async step(action, { ended }) {
      const words = action.split(/\s+/).filter(Boolean).length
      return { reward: Math.max(0, 1 - Math.abs(words - 15) / 30) * (ended ? 1 : 0.5), done: true }
    },
  }
}
