package s3_test

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/s3"
)

// A job keeps its checkpoint in an S3-compatible store, so the next run goes on where this one ended.
func Example() {
	client := awss3.New(awss3.Options{
		Region:                     "us-east-1",
		BaseEndpoint:               aws.String(os.Getenv("S3_ENDPOINT")),
		UsePathStyle:               true,
		Credentials:                credentials.NewStaticCredentialsProvider(os.Getenv("S3_KEY"), os.Getenv("S3_SECRET"), ""),
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	})
	store := s3.New(s3.Config{Client: client, Bucket: "jobs", Prefix: "wordcount"})

	job := dstream.NewContext(time.Second, dstream.WithStorage(store))
	dstream.ReadFile(job, os.Getenv("INPUT")).Print(10)
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
