package tasks

import (
	"context"
	"errors"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Tools returns both families.
func (b *Board) Tools() []*tools.Tool { return append(b.queueTools(), b.trackerTools()...) }

func (b *Board) queueTools() []*tools.Tool {
	write := []tools.Class{tools.Write}
	return []*tools.Tool{
		tools.New(tools.Spec[postArgs]{
			Name: "task_post", Description: "Put a task on the shared task board.",
			Risk: write, Aliases: []tools.Alias{{Name: "rune@task-post"}},
		}, func(ctx context.Context, args postArgs) (any, error) {
			return b.write(ctx, func(v *visit) (any, error) { return v.post(args) })
		}),
		tools.New(tools.Spec[claimArgs]{
			Name: "task_claim", Description: "Take the next pending task from the task board.",
			Risk: write, Aliases: []tools.Alias{{Name: "rune@task-claim"}},
		}, func(ctx context.Context, args claimArgs) (any, error) {
			return b.write(ctx, func(v *visit) (any, error) { return v.claim(args) })
		}),
		tools.New(tools.Spec[completeArgs]{
			Name: "task_complete", Description: "Finish a task, and give its result.",
			Risk: write, Aliases: []tools.Alias{{Name: "rune@task-complete"}},
		}, func(ctx context.Context, args completeArgs) (any, error) {
			return b.write(ctx, func(v *visit) (any, error) { return v.finish(queue, args.ID, args.Agent, args.Result) })
		}),
		tools.New(tools.Spec[queueListArgs]{
			Name: "task_list", Description: "List the task board, newest first.",
			Risk: []tools.Class{tools.Read}, Aliases: []tools.Alias{{Name: "rune@task-list"}}, Adapt: queue.adaptStatus,
		}, func(ctx context.Context, args queueListArgs) (any, error) {
			return b.read(ctx, func(v *visit) (any, error) { return v.listQueue(args) })
		}),
		tools.New(tools.Spec[heldArgs]{
			Name: "task_release", Description: "Put a claimed task back on the task board.", Risk: write,
		}, func(ctx context.Context, args heldArgs) (any, error) {
			return b.write(ctx, func(v *visit) (any, error) { return v.release(args) })
		}),
		tools.New(tools.Spec[idArgs]{
			Name: "task_delete", Description: "Remove a task and its subtasks for good.", Risk: write, HideFromModel: true,
		}, func(ctx context.Context, args idArgs) (any, error) {
			return b.write(ctx, func(v *visit) (any, error) { return v.delete(args) })
		}),
	}
}

func (b *Board) trackerTools() []*tools.Tool {
	read, write, adapt, enabled := []tools.Class{tools.Read}, []tools.Class{tools.Write}, tracker.adaptStatus, b.trackerEnabled
	return []*tools.Tool{
		tools.New(tools.Spec[createArgs]{
			Name: "create_task", Description: "Create a task with a priority, a due date or a review.",
			Risk: write, Adapt: adapt, Available: enabled,
		}, func(ctx context.Context, args createArgs) (any, error) {
			return b.write(ctx, func(v *visit) (any, error) { return v.create(args) })
		}),
		tools.New(tools.Spec[trackerListArgs]{
			Name: "list_tasks", Description: "List your tasks, newest first.",
			Risk: read, Adapt: adapt, Available: enabled,
		}, func(ctx context.Context, args trackerListArgs) (any, error) {
			return b.read(ctx, func(v *visit) (any, error) { return v.listTracker(args) })
		}),
		tools.New(tools.Spec[idArgs]{
			Name: "get_task", Description: "Show a task with its subtasks, comments and history.",
			Risk: read, Adapt: adapt, Available: enabled,
		}, func(ctx context.Context, args idArgs) (any, error) {
			return b.read(ctx, func(v *visit) (any, error) { return v.get(args) })
		}),
		tools.New(tools.Spec[statusArgs]{
			Name: "update_task_status", Description: "Move a task to another status.",
			Risk: write, Adapt: adapt, Available: enabled,
		}, func(ctx context.Context, args statusArgs) (any, error) {
			return b.write(ctx, func(v *visit) (any, error) { return v.setStatus(args) })
		}),
		tools.New(tools.Spec[subtaskArgs]{
			Name: "create_subtask", Description: "Add a subtask to a task.",
			Risk: write, Adapt: adapt, Available: enabled,
		}, func(ctx context.Context, args subtaskArgs) (any, error) {
			return b.write(ctx, func(v *visit) (any, error) { return v.createSubtask(args) })
		}),
		tools.New(tools.Spec[completeSubtaskArgs]{
			Name: "complete_subtask", Description: "Finish a subtask, or send it for its review.",
			Risk: write, Adapt: adapt, Available: enabled,
		}, func(ctx context.Context, args completeSubtaskArgs) (any, error) {
			return b.write(ctx, func(v *visit) (any, error) { return v.completeSubtask(args) })
		}),
		tools.New(tools.Spec[reviewArgs]{
			Name: "review_task", Description: "Approve, send back or reject a task that is in review.",
			Risk: write, Adapt: adapt, Available: enabled,
		}, func(ctx context.Context, args reviewArgs) (any, error) {
			return b.write(ctx, func(v *visit) (any, error) { return v.review(args) })
		}),
		tools.New(tools.Spec[commentArgs]{
			Name: "add_comment", Description: "Comment on a task.",
			Risk: write, Adapt: adapt, Available: enabled,
		}, func(ctx context.Context, args commentArgs) (any, error) {
			return b.write(ctx, func(v *visit) (any, error) { return v.addComment(args) })
		}),
		tools.New(tools.Spec[idArgs]{
			Name: "read_comments", Description: "Read a task's comments.",
			Risk: read, Adapt: adapt, Available: enabled,
		}, func(ctx context.Context, args idArgs) (any, error) {
			return b.read(ctx, func(v *visit) (any, error) { return v.readComments(args) })
		}),
	}
}

func (b *Board) trackerEnabled() error {
	if b.settings.Load().Enabled {
		return nil
	}
	return tools.Errorf(tools.Unavailable, "the config does not enable it").WithHint("set enabled = true under [tasks] in config.toml")
}

// A job is a tool's work in one transaction. Each tool wraps its own, since a generic
// wrapper would be compiled once for each of them.
type job func(*visit) (any, error)

func (b *Board) read(ctx context.Context, work job) (any, error) {
	return b.within(ctx, b.options.Store.View, work)
}

func (b *Board) write(ctx context.Context, work job) (any, error) {
	return b.within(ctx, b.options.Store.Update, work)
}

func (b *Board) within(ctx context.Context, transact func(func(*bolt.Tx) error) error, work job) (result any, err error) {
	v := visit{Board: b, who: tools.Caller(ctx), now: b.options.Now(), timeout: b.settings.Load().ClaimTimeout}
	err = transact(func(tx *bolt.Tx) (err error) {
		v.tx = tx
		result, err = work(&v)
		return err
	})
	if errors.Is(err, errUnchanged) {
		return result, nil
	}
	return result, err
}
