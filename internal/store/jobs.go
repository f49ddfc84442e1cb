package store

import "context"

// A Job is what one process asks a running guard to do with one of its steps.
// The request and the answer are JSON.
type Job struct {
	ID              int64
	State           JobState
	Request, Answer string
}

// A JobState is how far a job has come.
type JobState string

// The states of a job.
const (
	JobAsked    JobState = "asked"
	JobTaken    JobState = "taken"
	JobAnswered JobState = "answered"
)

const jobColumns = `SELECT seq, state, request, answer FROM jobs `

var allJobs = on("jobs")

func readJob(row scan) (j Job, err error) {
	err = row(&j.ID, &j.State, &j.Request, &j.Answer)
	return j, err
}

// AddJob asks a guard for something, and returns the job's id.
func (s *Store) AddJob(ctx context.Context, guard, request string) (id int64, err error) {
	err = s.transact(ctx, allJobs, func(q session) error {
		return q.row(`INSERT INTO jobs (guard, request, state) VALUES ($1, $2, 'asked') RETURNING seq`, guard, request)(&id)
	})
	if err == nil {
		s.signal(ctx, Sagas)
	}
	return id, err
}

// Job returns the job with this id.
func (s *Store) Job(ctx context.Context, id int64) (Job, error) {
	return first(list(s.direct(ctx), readJob, jobColumns+`WHERE seq = $1`, id))
}

// Jobs returns those that a guard has been asked and has not taken.
func (s *Store) Jobs(ctx context.Context, guard string) ([]Job, error) {
	return list(s.direct(ctx), readJob, jobColumns+`WHERE guard = $1 AND state = 'asked' ORDER BY seq`, guard)
}

// TakeJob marks a job as taken, and reports whether it was still asked for.
func (s *Store) TakeJob(ctx context.Context, id int64) (bool, error) {
	return s.change(ctx, allJobs, "", `UPDATE jobs SET state = 'taken' WHERE seq = $1 AND state = 'asked'`, id)
}

// AnswerJob gives a job its answer.
func (s *Store) AnswerJob(ctx context.Context, id int64, answer string) error {
	_, err := s.change(ctx, allJobs, Sagas, `UPDATE jobs SET state = 'answered', answer = $2 WHERE seq = $1`, id, answer)
	return err
}

// RemoveJob removes a job if it is in a given state, and reports whether it was.
func (s *Store) RemoveJob(ctx context.Context, id int64, state JobState) (bool, error) {
	return s.change(ctx, allJobs, "", `DELETE FROM jobs WHERE seq = $1 AND state = $2`, id, state)
}
