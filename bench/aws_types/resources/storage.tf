resource "aws_s3_bucket" "app" {
  bucket = "app-files"
  tags   = local.tags
}

resource "aws_s3_bucket_policy" "app" {
  bucket = aws_s3_bucket.app.id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "s3:GetObject"
      Principal = { Service = "cloudfront.amazonaws.com" }
      Resource  = "${aws_s3_bucket.app.arn}/*"
    }]
  })
}

resource "aws_s3_bucket_versioning" "app" {
  bucket = aws_s3_bucket.app.id
  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_public_access_block" "app" {
  bucket            = aws_s3_bucket.app.id
  block_public_acls = true
}

resource "aws_s3_bucket_server_side_encryption_configuration" "app" {
  bucket = aws_s3_bucket.app.id
  rule {
    apply_server_side_encryption_by_default {
      sse_algorithm = "AES256"
    }
  }
}

resource "aws_s3_bucket_lifecycle_configuration" "app" {
  bucket = aws_s3_bucket.app.id
  rule {
    id     = "old-logs"
    status = "Enabled"
    filter {
      prefix = "logs/"
    }
    expiration {
      days = 30
    }
  }
}

resource "aws_s3_object" "app" {
  bucket  = aws_s3_bucket_versioning.app.id
  key     = "pages/index.html"
  content = "hello"
  tags    = local.tags
}

resource "aws_dynamodb_table" "app" {
  name         = "app"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"
  tags         = local.tags
  attribute {
    name = "id"
    type = "S"
  }
}

resource "aws_db_subnet_group" "app" {
  subnet_ids = aws_subnet.app[*].id
  tags       = local.tags
}

resource "aws_db_instance" "app" {
  engine               = "postgres"
  instance_class       = "db.t3.micro"
  allocated_storage    = 20
  username             = "app"
  password             = "made-up-password"
  db_subnet_group_name = aws_db_subnet_group.app.name
  skip_final_snapshot  = true
  tags                 = local.tags
}

resource "aws_ecr_repository" "app" {
  name = "app"
  tags = local.tags
}
